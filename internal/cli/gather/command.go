// Package gather is the command gather. It opens the archive's file and shows the progress. The package of the same name
// in diagnose decides what goes in.
package gather

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/gather"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Command is the subcommand.
type Command struct {
	gather.Options
	file string
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	flags.StringVar(&c.file, "output", "", "the archive's `file`, or - for standard output (default nrt-gather-TIME.tar.gz)")
	command.AddShorthand(flags, "o", "output")
	flags.DurationVar(&c.NodeTimeout, "node-timeout", 30*time.Second, "how long to wait for each answer from a node")
}

// Run fails only if the cluster cannot be listed, or the archive cannot be written.
func (c *Command) Run(ctx context.Context, p command.Process, client *cluster.Client, rule fingerprint.Rule) error {
	p.Stderr.Line(screen.Dim, "listing the cluster")
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	options := c.Options
	options.Rule = rule
	options.Dir = "nrt-gather-" + time.Now().UTC().Format("20060102-150405")
	options.OnFile = func(name string, err error) {
		if err != nil {
			p.Stderr.Line(screen.Yellow, fmt.Sprintf("missing %s: %v", name, err))
			return
		}
		p.Stderr.Line(screen.Dim, "added "+name)
	}
	if c.file == command.Stdin {
		_, err := gather.Write(ctx, p.Stdout.Out, client, source, options)
		return err
	}
	name := cmp.Or(c.file, options.Dir+".tar.gz")
	file, err := os.OpenFile(name, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	missing, err := gather.Write(ctx, file, client, source, options)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s is not whole: %w", name, err)
	}
	if missing > 0 {
		p.Warn(units.Count(missing, "file") + " could not be had; missing.txt in the archive says why")
	}
	p.Stdout.Line(screen.Plain, "Wrote "+name)
	return nil
}
