// Package drain is the command can-drain.
package drain

import (
	"context"
	"flag"
	"fmt"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/drain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Command is the subcommand.
type Command struct {
	output command.Format
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
}

// Show returns command.ErrReported unless every pinned pod of the node is sure to find room.
func (c *Command) Show(ctx context.Context, p command.Process, client *cluster.Client, nodeName string) error {
	result, err := drain.Check(ctx, client, nodeName)
	if err != nil {
		return err
	}
	return command.Conclude(p.Stdout, c.output, printable{result}, result.CanDrain)
}

type printable struct{ drain.Result }

// Print shows the answer first, and then each pod.
func (r printable) Print(out screen.Screen) {
	counts := map[drain.Outcome]int{}
	var rows []screen.Row
	for _, pod := range r.Pods {
		counts[pod.Outcome]++
		fate := map[drain.Outcome]screen.Cell{
			drain.Moves:   {Text: "→ " + pod.To, Style: screen.Green},
			drain.MayMove: {Text: "→ " + pod.To + "?", Style: screen.Yellow},
			drain.Waits:   {Text: "would wait", Style: screen.Red},
		}[pod.Outcome]
		rows = append(rows, screen.Row{{}, {Text: pod.String()}, fate, {Text: pod.Detail}})
	}
	all := units.Count(len(r.Pods), "pinned pod")
	switch {
	case len(r.Pods) == 0:
		out.Line(screen.Green, r.Node+" can be drained: it has no pinned pod that would move")
	case r.CanDrain:
		out.Line(screen.Green, r.Node+" can be drained: other nodes have room for its "+all)
	case counts[drain.Waits] > 0:
		out.Line(screen.Red, fmt.Sprintf("%d of the %s on %s would fit nowhere", counts[drain.Waits], all, r.Node))
	default:
		out.Line(screen.Yellow, fmt.Sprintf("%d of the %s on %s may not find room", counts[drain.MayMove], all, r.Node))
	}
	out.Table(nil, rows)
	out.Notes("Also", screen.Dim, r.Notes)
}
