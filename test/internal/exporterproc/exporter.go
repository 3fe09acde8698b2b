// Package exporterproc builds the exporter and runs it as a child process.
package exporterproc

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

// Build compiles the exporter into dir and returns the binary's path.
func Build(ctx context.Context, dir string, buildFlags ...string) (string, error) {
	binary := filepath.Join(dir, "resource-topology-exporter")
	args := append([]string{"build", "-tags=grpcnotrace", "-buildvcs=false", "-o", binary}, buildFlags...)
	_, err := repo.Run(ctx, "go", append(args, "./cmd/resource-topology-exporter")...)
	return binary, err
}

// Exporter is one run of the binary.
type Exporter struct {
	*process.Process
	Stdout, Log Output
}

// Start runs the binary with exactly this environment. Only Terminate, Kill or the parent's end stops it.
func Start(ctx context.Context, binary string, args, env []string) (_ *Exporter, err error) {
	e := &Exporter{}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, env...), &e.Stdout, &e.Log
	e.Process, err = process.Start(cmd)
	return e, err
}

// Output collects one stream of a process.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Lines returns the lines so far in which the regular expression matches.
func (o *Output) Lines(pattern string) []string {
	return regexp.MustCompile(fmt.Sprintf(`(?m)^.*(?:%s).*$`, pattern)).FindAllString(o.String(), -1)
}
