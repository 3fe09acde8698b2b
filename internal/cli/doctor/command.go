// Package doctor is the command that checks one node. It has the flags and the output; the checks are in diagnose/nodecheck.
package doctor

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
)

// Command is the subcommand.
type Command struct {
	Output command.Format
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.Output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
}

// Run checks the node that this process runs on.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	collector, err := p.NewCollector(cfg)
	if err != nil {
		return err
	}
	defer collector.Close()
	return c.Show(p, nodecheck.Examine(ctx, cfg, collector))
}

// Show prints a diagnosis. It returns command.ErrReported if a check failed.
func (c *Command) Show(p command.Process, diagnosis nodecheck.Diagnosis) error {
	return command.Conclude(p.Stdout, c.Output, printed(diagnosis), diagnosis.Healthy)
}
