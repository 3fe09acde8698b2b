package doctor

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
)

// Command is the subcommand.
type Command struct {
	output command.Format
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
}

// Run runs it.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	camera, err := p.NewCamera(cfg)
	if err != nil {
		return err
	}
	defer camera.Close()
	diagnosis := Examine(ctx, cfg, camera)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if c.output == command.JSON {
		err = command.PrintJSON(p.Stdout, diagnosis)
	} else {
		diagnosis.Print(p.Stdout)
	}
	if err == nil && !diagnosis.Healthy {
		return command.ErrReported
	}
	return err
}
