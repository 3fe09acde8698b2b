package cli

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
)

type doctorCommand struct {
	output format
}

func (c *doctorCommand) flags(flags *flag.FlagSet) {
	c.output.addFlag(flags, "the `format`: table or json", tableFormat, jsonFormat)
}

func (c *doctorCommand) run(ctx context.Context, p process, cfg *config.Config) error {
	camera, err := p.newCamera(cfg)
	if err != nil {
		return err
	}
	defer camera.Close()
	diagnosis := doctor.Examine(ctx, cfg, camera)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if c.output == jsonFormat {
		err = printJSON(p.stdout, diagnosis)
	} else {
		diagnosis.Print(p.stdout)
	}
	if err == nil && !diagnosis.Healthy {
		return errReported
	}
	return err
}
