// Package clusterwide is doctor with no node. It is apart so that the exporter does not link it.
package clusterwide

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/checkup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Command is the subcommand.
type Command struct {
	options checkup.Options
}

// Flags adds the flags that only the cluster's check has.
func (c *Command) Flags(flags *flag.FlagSet) {
	flags.Func("selector", "check only the Nodes that match this label `selector`", func(text string) (err error) {
		c.options.Selector, err = labels.Parse(text)
		return err
	})
	command.AddShorthand(flags, "l", "selector")
	flags.StringVar(&c.options.PoolLabel, "pool-label", "", "the `label` that names a node's pool, if it is not a provider's")
}

// Show returns command.ErrReported if a check failed.
func (c *Command) Show(ctx context.Context, p command.Process, format command.Format, client *cluster.Client, rule fingerprint.Rule) error {
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	if c.options.Selector != nil && source.HidesNodes {
		return errors.New("--selector needs the permission to list Nodes")
	}
	c.options.Rule = rule
	result := checkup.Run(ctx, client, source, c.options)
	return command.Conclude(p.Stdout, format, printable{result}, result.Healthy)
}

type printable struct{ checkup.Result }

// Print shows each finding with its first few places, and then its remedy.
func (r printable) Print(out screen.Screen) {
	styles := map[checkup.Status]screen.Style{checkup.Fail: screen.Red, checkup.Warn: screen.Yellow}
	counts := map[checkup.Status]int{}
	for _, group := range r.Findings {
		counts[group.Status]++
		title := string(group.Status) + ": " + group.Summary
		if len(group.Nodes) > 0 {
			title += ", on " + units.Count(len(group.Nodes), "node")
		}
		out.Line(styles[group.Status], title)
		places := slices.Concat(group.Nodes, group.Others)
		var rows []screen.Row
		for _, place := range places[:min(len(places), units.MostNamed)] {
			rows = append(rows, screen.Cells("", place.Name, place.Detail))
		}
		out.Table(nil, rows)
		if more := len(places) - units.MostNamed; more > 0 {
			out.Line(screen.Dim, fmt.Sprintf("  and %d more, which -o json lists", more))
		}
		remedy := group.Remedy
		if len(group.Nodes) == 1 {
			remedy = strings.ReplaceAll(remedy, "NODE", group.Nodes[0].Name)
		}
		out.Line(screen.Bold, "  → "+remedy)
		out.Line(screen.Plain, "")
	}
	if r.Gate == webhook.Reached {
		out.Line(screen.Green, "The API server reaches the gate's webhook.")
	}
	sum := units.Count(counts[checkup.Fail], "failure") + ", " + units.Count(counts[checkup.Warn], "warning")
	out.Line(screen.Bold, units.Count(r.Checked, "node")+" checked: "+sum)
	out.Notes("Missing from this view", screen.Yellow, r.Missing)
}
