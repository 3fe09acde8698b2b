package cli

import (
	"context"
	"encoding/json"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

type nodesCommand struct {
	output      format
	contextName string
	watch       bool
}

func (c *nodesCommand) flags(flags *flag.FlagSet) {
	c.output.addFlag(flags, "the `format`: table or json, which with --watch is one node on each line", tableFormat, jsonFormat)
	flags.StringVar(&c.contextName, "context", "", "the kubeconfig's `context` to use")
	flags.BoolVar(&c.watch, "watch", false, "go on, and print each node again when it changes")
	flags.BoolVar(&c.watch, "w", false, "the same as --watch")
}

func (c *nodesCommand) run(ctx context.Context, p process, cfg *config.Config) error {
	p.warn(cfg.Warnings...)
	api, err := kube.Connect(cfg.Kubeconfig, c.contextName)
	if err != nil {
		return err
	}
	defer api.Close()
	cluster, err := nodes.Load(ctx, api, cfg.Rule)
	if err != nil {
		return err
	}
	first := cluster.Overview()
	if c.output == jsonFormat && !c.watch {
		return printJSON(p.stdout, first)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	table := &screen.Table{Screen: p.stdout}
	show := func(changed []nodes.Node) { table.Print(nil, nodes.Rows(changed)) }
	if c.output == jsonFormat {
		show = func(changed []nodes.Node) {
			for _, node := range changed {
				if err = json.NewEncoder(p.stdout.Out).Encode(node); err != nil {
					stop()
					return
				}
			}
		}
		p.warn(first.Missing...)
		show(first.Nodes)
	} else {
		first.Print(table)
	}
	if c.watch {
		cluster.Follow(ctx, first.Nodes, show, func(err error) { p.warn("retrying: " + err.Error()) })
	}
	return err
}
