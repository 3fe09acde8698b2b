package nodes

import (
	"context"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

// Command is the subcommand.
type Command struct {
	output      command.Format
	contextName string
	watch       bool
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json, which with --watch is one node on each line", command.Table, command.JSON)
	flags.StringVar(&c.contextName, "context", "", "the kubeconfig's `context` to use")
	flags.BoolVar(&c.watch, "watch", false, "go on, and print each node again when it changes")
	flags.BoolVar(&c.watch, "w", false, "the same as --watch")
}

// Run runs it.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	p.Warn(cfg.Warnings...)
	api, err := kube.Connect(cfg.Kubeconfig, c.contextName)
	if err != nil {
		return err
	}
	defer api.Close()
	cluster, err := Load(ctx, api, cfg.Rule)
	if err != nil {
		return err
	}
	first := cluster.Overview()
	if c.output == command.JSON && !c.watch {
		return command.PrintJSON(p.Stdout, first, "  ")
	}

	ctx, stop := command.UntilSignal(ctx)
	defer stop()
	table := &screen.Table{Screen: p.Stdout}
	show := func(changed []Node) { table.Print(nil, Rows(changed)) }
	if c.output == command.JSON {
		show = func(changed []Node) {
			for _, node := range changed {
				if err = command.PrintJSON(p.Stdout, node, ""); err != nil {
					stop()
					return
				}
			}
		}
		p.Warn(first.Missing...)
		show(first.Nodes)
	} else {
		first.Print(table)
	}
	if c.watch {
		cluster.Follow(ctx, first.Nodes, show, func(err error) { p.Warn("retrying: " + err.Error()) })
	}
	return err
}
