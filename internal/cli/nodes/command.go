package nodes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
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
	defer api.Close()
	return c.Show(ctx, p, api, cfg.Rule)
}

// Show prints the overview, and with --watch its changes until a signal comes.
func (c *Command) Show(ctx context.Context, p command.Process, api *kube.Client, rule fingerprint.Rule) error {
	copied, err := cluster.Load(ctx, api)
	if err != nil {
		return err
	}
	if c.selector != nil && !copied.KnowsNodes() {
		return errors.New("--selector needs the permission to list Nodes")
	}
	first := Overview{slices.DeleteFunc(c.describe(copied.Members(), rule), isGone), copied.Missing}
	for _, name := range c.Names {
		if !c.watch && c.selector == nil && !slices.ContainsFunc(first.Nodes, func(node Node) bool { return node.Name == name }) {
			return fmt.Errorf("there is neither a Node nor an object named %q", name)
		}
	}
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
		shown := shownNodes{}
		shown.keepChanged(first.Nodes)
		changed := func(members []cluster.Member) { show(shown.keepChanged(c.describe(members, rule))) }
		copied.Follow(ctx, changed, func(err error) { p.Warn("retrying: " + err.Error()) })
	}
	return err
}

// describe calls a node that the names or the selector leave out gone, as kubectl does while it watches.
func (c *Command) describe(members []cluster.Member, rule fingerprint.Rule) []Node {
	nodes := make([]Node, len(members))
	for i, m := range members {
		isNamed := len(c.Names) == 0 || slices.Contains(c.Names, m.Name)
		if !isNamed || c.selector != nil && (m.Node == nil || !c.selector.Matches(labels.Set(m.Node.Labels))) {
			m = cluster.Member{Name: m.Name}
		}
		nodes[i] = describe(m, rule)
	}
	return nodes
}

func isGone(node Node) bool { return node.State == Gone }

// shownNodes has each node as it was last printed.
type shownNodes map[string]Node

func (s shownNodes) keepChanged(nodes []Node) (changed []Node) {
	for _, node := range nodes {
		before, wasShown := s[node.Name]
		if s[node.Name] = node; isGone(node) {
			delete(s, node.Name)
		}
		if (wasShown || !isGone(node)) && !reflect.DeepEqual(before, node) {
			changed = append(changed, node)
		}
	}
	return changed
}
