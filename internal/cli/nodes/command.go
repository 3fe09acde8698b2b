package nodes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Command is the subcommand.
type Command struct {
	// Names limits the overview to some nodes.
	Names       []string
	selector    labels.Selector
	output      command.Format
	contextName string
	watch       bool
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json, which with --watch is one node on each line", command.Table, command.JSON)
	flags.StringVar(&c.contextName, "context", "", "the kubeconfig's `context` to use")
	flags.BoolVar(&c.watch, "watch", false, "go on, and print each node again when it changes")
	command.AddShorthand(flags, "w", "watch")
	flags.Func("selector", "show only the Nodes that match this label `selector`, such as pool=gpu", func(text string) (err error) {
		c.selector, err = labels.Parse(text)
		return err
	})
	command.AddShorthand(flags, "l", "selector")
}

// Run shows the cluster that the daemon would talk to.
func (c *Command) Run(ctx context.Context, p command.Process, cfg *config.Config) error {
	p.Warn(cfg.Warnings...)
	api, err := kube.Connect(cfg.Kubeconfig, c.contextName)
	if err != nil {
		return err
	}
	client, err := cluster.NewClient(api.Config)
	if err != nil {
		return err
	}
	return c.Show(ctx, p, client, cfg.Rule)
}

// Show prints the overview, and with --watch its changes until a signal comes.
func (c *Command) Show(ctx context.Context, p command.Process, client *cluster.Client, rule fingerprint.Rule) error {
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	if c.selector != nil && source.HidesNodes {
		return errors.New("--selector needs the permission to list Nodes")
	}
	v := view{source: source, rule: rule, isChosen: c.isChosen}
	first := Overview{v.changes(), source.Missing}
	for _, name := range c.Names {
		if _, isShown := v.shown[name]; !isShown && !c.watch && c.selector == nil {
			return fmt.Errorf("there is neither a Node nor an object named %q", name)
		}
	}
	if c.output == command.JSON {
		if !c.watch {
			return command.PrintJSON(p.Stdout, first, "  ")
		}
		p.Warn(first.Missing...)
		show := func(changed []Node) error { return printLines(p.Stdout, changed) }
		if err := show(first.Nodes); err != nil {
			return err
		}
		return v.follow(ctx, p, show)
	}
	table := &screen.Table{Screen: p.Stdout}
	first.Print(table)
	if !c.watch {
		return nil
	}
	return v.follow(ctx, p, func(changed []Node) error {
		table.Print(nil, Rows(changed))
		return nil
	})
}

func (c *Command) isChosen(info *cluster.NodeInfo) bool {
	isNamed := len(c.Names) == 0 || slices.Contains(c.Names, info.Name)
	return isNamed && (c.selector == nil || info.Node != nil && c.selector.Matches(labels.Set(info.Node.Labels)))
}

func printLines(out screen.Screen, nodes []Node) error {
	for _, node := range nodes {
		if err := command.PrintJSON(out, node, ""); err != nil {
			return err
		}
	}
	return nil
}
