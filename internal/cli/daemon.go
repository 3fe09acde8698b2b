package cli

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/daemon"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

type daemonCommand struct{}

func (daemonCommand) flags(*flag.FlagSet) {}

func (daemonCommand) run(ctx context.Context, p process, cfg *config.Config) error {
	log := logging.New(p.stderr.Out, cfg.Verbosity)
	logging.AdoptKlog(p.stderr.Out, cfg.Verbosity)
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	if cfg.Dump != "" {
		dump, err := cfg.YAML()
		if err == nil && cfg.Dump == config.DumpToLog {
			log.Info("effective settings", "yaml", string(dump))
		} else if err == nil {
			_, err = p.stdout.Out.Write(dump)
		}
		if err != nil || cfg.Dump == config.DumpAndExit {
			return err
		}
	}
	daemon.TuneRuntime(p.getenv)
	return daemon.Run(ctx, cfg, log, p.stdout.Out)
}
