// Package repo runs the project's own tools from wherever in the checkout a test starts.
package repo

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// ModuleDir returns the directory of a module in the build list.
func ModuleDir(ctx context.Context, module string) (string, error) {
	return output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
}

// Run runs a command at the top of the checkout and returns its standard output.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	root, err := ModuleDir(ctx, "github.com/resourcetopologyexporter/resource-topology-exporter")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = root
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
