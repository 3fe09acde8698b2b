// Package fit tells whether one node's kubelet would admit a pod, and what to do if not.
package fit

import (
	"context"
	"errors"
	"flag"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/manifest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// Command is the subcommand.
type Command struct {
	Output command.Format
	// From is the snapshot's file, if there is one.
	From           string
	file, workload string
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.Output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
	flags.StringVar(&c.file, "filename", "", "the `file` with a Pod, or a workload with a pod template; - is standard input")
	command.AddShorthand(flags, "f", "filename")
	flags.StringVar(&c.workload, "workload", "", "the `name` of the workload, where the file has several")
	flags.StringVar(&c.From, "from", "", "ask the snapshot in this `file` instead of a live node; - is standard input")
}

// Run asks this node, or a snapshot.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	p.Warn(cfg.Warnings...)
	pod, err := c.ReadPod(p)
	if err != nil {
		return err
	}
	taken, err := p.Snapshot(ctx, cfg, c.From)
	if err != nil {
		return err
	}
	return c.Show(p, taken, pod)
}

// ReadPod returns the pod of --filename.
func (c *Command) ReadPod(p command.Process) (*corev1.Pod, error) {
	switch {
	case c.file == "":
		return nil, errors.New("name the pod's manifest with -f FILE, or with -f - for standard input")
	case c.file == command.Stdin && c.From == command.Stdin:
		return nil, errors.New("only one of -f and --from can be standard input")
	}
	content, name, err := p.ReadInput(c.file, smallfile.Limit)
	if err != nil {
		return nil, err
	}
	pod, err := manifest.Parse(content, c.workload)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return pod, nil
}

// Show prints the answer. It returns command.ErrReported unless the pod is sure to fit.
func (c *Command) Show(p command.Process, taken *snapshot.Snapshot, pod *corev1.Pod) error {
	if incomplete := taken.Verdict.Incomplete; incomplete != nil {
		return fmt.Errorf("the node cannot be judged: %w", incomplete)
	}
	result := Ask(taken, pod)
	return command.Conclude(p.Stdout, c.Output, result, result.Fits)
}
