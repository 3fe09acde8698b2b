package inspect

import (
	"context"
	"flag"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// Command is the subcommand.
type Command struct {
	output command.Format
	// From is the snapshot's file, if there is one.
	From      string
	save      string
	zonesOnly bool
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table, json, or yaml for the object that would be published", command.Table,
		command.JSON, command.YAML)
	flags.StringVar(&c.save, "save", "", "write a snapshot of the inputs to this `file`, or with - to stdout and nothing else")
	flags.StringVar(&c.From, "from", "", "show the snapshot in this `file` instead of a live node; - is standard input")
	flags.BoolVar(&c.zonesOnly, "zones-only", false, "print only the table of zones")
}

// Run shows a new snapshot of this node, or the one in the file of --from.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	p.Warn(cfg.Warnings...)
	taken, err := p.Snapshot(ctx, cfg, c.From)
	if err != nil {
		return err
	}
	return c.Show(p, taken)
}

// Show prints or saves a snapshot.
func (c *Command) Show(p command.Process, taken *snapshot.Snapshot) error {
	if c.save != "" {
		if err := c.saveSnapshot(p, taken); err != nil || c.save == "-" {
			return err
		}
	}
	switch {
	case c.output == command.YAML:
		return printObject(p, taken)
	case c.zonesOnly && c.output != command.JSON:
		Explain(taken).PrintZones(p.Stdout)
		return nil
	}
	return command.Conclude(p.Stdout, c.output, Explain(taken), true)
}

func (c *Command) saveSnapshot(p command.Process, taken *snapshot.Snapshot) error {
	content, err := taken.Encode()
	if err != nil {
		return err
	}
	if c.save == "-" {
		_, err := p.Stdout.Out.Write(content)
		return err
	}
	if err := os.WriteFile(c.save, content, 0o600); err != nil {
		return fmt.Errorf("%w (in a pod with a read-only root, use --save - and redirect)", err)
	}
	p.Stderr.Line(screen.Plain, "saved a snapshot in "+c.save)
	return nil
}

func printObject(p command.Process, taken *snapshot.Snapshot) error {
	if incomplete := taken.History.Incomplete; incomplete != nil {
		return fmt.Errorf("nothing would be published: %w", incomplete)
	}
	for _, missing := range taken.Missing {
		p.Warn("missing: " + missing)
	}
	stamp := nrtupdater.Stamp{Reason: nrtupdater.RTEUpdatePeriodic, ReadAt: taken.Reading.At}
	document, err := escape.YAML(taken.Content().Object(metav1.ObjectMeta{Name: taken.Node}, stamp))
	if err == nil {
		_, err = p.Stdout.Out.Write(document)
	}
	return err
}
