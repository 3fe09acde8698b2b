// Package exporterproc builds the exporter and runs it as a child process.
package exporterproc

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

// Build compiles the exporter into dir, and returns the binary's path.
// It is built as the caller was, so that it has the race detector too and shares the build cache.
func Build(ctx context.Context, dir string) (string, error) {
	return build(ctx, dir, "resource-topology-exporter")
}

// BuildPlugin is Build for kubectl-nrt.
func BuildPlugin(ctx context.Context, dir string) (string, error) {
	return build(ctx, dir, "kubectl-nrt")
}

// BuildRelay compiles the relay as it is released, since it can confine itself only without cgo.
func BuildRelay(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "kubelet-relay")
	_, err := repo.Run(ctx, "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/kubelet-relay")
	return binary, err
}

// BuildGate is Build for topology-gate.
func BuildGate(ctx context.Context, dir string) (string, error) {
	return build(ctx, dir, "topology-gate")
}

func build(ctx context.Context, dir, program string) (string, error) {
	info, found := debug.ReadBuildInfo()
	inherited := func(flag string) string {
		return fmt.Sprintf("%s=%t", flag, found && slices.Contains(info.Settings, debug.BuildSetting{Key: flag, Value: "true"}))
	}
	binary := filepath.Join(dir, program)
	_, err := repo.Run(ctx, "go", "build", "-tags=grpcnotrace", "-buildvcs=false", inherited("-race"), inherited("-trimpath"), "-o", binary, "./cmd/"+program)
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
