// Package fit tells whether a kubelet would admit a workload's pods, how many, and what to do if not.
//
// It parses the flags and prints. Start with Command.Show. The packages admission, advice and workload decide.
package fit

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"strconv"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Command is the subcommand.
type Command struct {
	Output command.Format
	// From is the snapshot's file, if there is one.
	From           string
	file, workload string
	replicas       int
	allReplicas    bool
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.Output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
	flags.StringVar(&c.file, "filename", "", "the `file` with a Pod, or a workload with a pod template; - is standard input")
	command.AddShorthand(flags, "f", "filename")
	flags.StringVar(&c.workload, "workload", "", "the `name` of the workload, where the file has several")
	flags.Func("replicas", "count how many of this `number` of copies fit, in place of the workload's own number", c.setReplicas)
	flags.BoolVar(&c.allReplicas, "all-replicas", false, "exit with 0 only if all replicas of all templates fit together")
	flags.StringVar(&c.From, "from", "", "ask the snapshot in this `file` instead of a live node; - is standard input")
}

func (c *Command) setReplicas(text string) error {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > manifest.MaxReplicas {
		return fmt.Errorf("expected a whole number from 1 to %d", manifest.MaxReplicas)
	}
	c.replicas = count
	return nil
}

// Run asks this node, or a snapshot.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	p.Warn(cfg.Warnings...)
	w, err := c.ReadWorkload(p, "")
	if err != nil {
		return err
	}
	taken, err := p.Snapshot(ctx, cfg, c.From)
	if err != nil {
		return err
	}
	return c.Show(p, taken, w)
}

// ReadWorkload returns the workload of --filename. namespace is that of objects which name none, if it is known.
func (c *Command) ReadWorkload(p command.Process, namespace string) (manifest.Workload, error) {
	switch {
	case c.file == "":
		return manifest.Workload{}, errors.New("name the pod's manifest with -f FILE, or with -f - for standard input")
	case c.file == command.Stdin && c.From == command.Stdin:
		return manifest.Workload{}, errors.New("only one of -f and --from can be standard input")
	}
	content, name, err := p.ReadInput(c.file, smallfile.Limit)
	if err != nil {
		return manifest.Workload{}, err
	}
	w, err := manifest.Parse(content, manifest.Options{Workload: c.workload, Namespace: namespace})
	if err != nil {
		return manifest.Workload{}, fmt.Errorf("%s: %w", name, err)
	}
	for i, template := range w.Templates {
		w.Templates[i].Replicas = cmp.Or(c.replicas, template.Replicas)
	}
	return w, nil
}

// Show prints one node's answer. It returns command.ErrReported unless each template is sure to fit.
func (c *Command) Show(p command.Process, taken *snapshot.Snapshot, w manifest.Workload) error {
	if incomplete := taken.History.Incomplete; incomplete != nil {
		return fmt.Errorf("the node cannot be judged: %w", incomplete)
	}
	return c.Conclude(p, w, func(q *workload.Question, t manifest.Template) Answer { return answerFor(taken, q, t) })
}
