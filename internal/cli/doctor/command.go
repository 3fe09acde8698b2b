package doctor

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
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

// Run runs it.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	camera, err := p.NewCamera(cfg)
	if err != nil {
		return err
	}
	defer camera.Close()
	return c.Show(p, Examine(ctx, cfg, camera))
}

// Show prints a diagnosis. It returns command.ErrReported if a check failed.
func (c *Command) Show(p command.Process, diagnosis Diagnosis) error {
	return command.Conclude(p.Stdout, c.Output, diagnosis, diagnosis.Healthy)
}
