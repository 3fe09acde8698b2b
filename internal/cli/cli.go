// Package cli is the command line: the daemon by default, and the subcommands.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/daemon"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/version"
)

// Process is what a command has of the outside.
type Process struct {
	Args           []string
	Getenv         func(string) string
	Stdout, Stderr io.Writer
}

// Run runs the command, and returns the exit status.
func Run(ctx context.Context, p Process) int {
	cfg, err := config.Load(p.Args, p.Getenv, nil)
	if errors.Is(err, flag.ErrHelp) {
		config.PrintFlags(p.Stdout)
		return 0
	} else if err != nil {
		fmt.Fprintln(p.Stderr, err)
		return 2
	}
	if cfg.PrintVersion {
		fmt.Fprintln(p.Stdout, "resource-topology-exporter", version.String())
		return 0
	}
	log := logging.New(p.Stderr, cfg.Verbosity)
	logging.AdoptKlog(log)
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	if cfg.Dump != "" {
		dump, _ := cfg.YAML()
		if cfg.Dump == config.DumpToLog {
			log.Info("effective settings", "yaml", string(dump))
		} else {
			_, _ = p.Stdout.Write(dump)
		}
		if cfg.Dump == config.DumpAndExit {
			return 0
		}
	}
	daemon.TuneRuntime(p.Getenv)
	if err := daemon.Run(ctx, cfg, log, p.Stdout); err != nil {
		fmt.Fprintln(p.Stderr, err)
		return 1
	}
	return 0
}
