package cli

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/daemon"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

type daemonCommand struct{}

func (daemonCommand) Flags(*flag.FlagSet) {}

func (daemonCommand) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	log := logging.New(p.Stderr.Out, cfg.Verbosity)
	logging.AdoptKlog(p.Stderr.Out, cfg.Verbosity)
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	if cfg.Dump != "" {
		dump, err := cfg.YAML()
		if err == nil && cfg.Dump == config.DumpToLog {
			log.Info("effective settings", "yaml", string(dump))
		} else if err == nil {
			_, err = p.Stdout.Out.Write(dump)
		}
		if err != nil || cfg.Dump == config.DumpAndExit {
			return err
		}
	}
	ctx, stop := command.UntilSignal(ctx)
	defer stop()
	daemon.TuneRuntime(p.Getenv)
	return daemon.Run(ctx, cfg, log, p.Stdout.Out)
}
