package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

var styles = map[placement.Cause]screen.Style{
	placement.Fits: screen.Green, survey.NothingPinned: screen.Green,
	placement.NoZone: screen.Red, placement.NoWholeCores: screen.Red, placement.NodeFull: screen.Red, placement.NotAligned: screen.Red,
	placement.InvalidAnnotation: screen.Red, survey.DeadPlugin: screen.Red,
	survey.RuledOut: screen.Dim,
}

type printable struct{ survey.Survey }

// printLead shows how far the pod has come, the cause, and its remedy.
func (s printable) printLead(out screen.Screen) {
	switch subject := strings.TrimSpace("Pod " + s.Pod); {
	case s.State != "":
		out.Line(screen.Bold, subject+" "+s.State)
	case s.Fits:
		out.Line(screen.Green, subject+" fits on some node")
	default:
		out.Line(screen.Red, subject+" is not known to fit on any node")
	}
	if s.Summary != "" {
		out.Line(screen.Plain, s.Summary)
		out.Line(screen.Bold, "→ "+s.Remedy)
	}
}

// Print goes on with the groups, and the first few nodes of each.
func (s printable) Print(out screen.Screen) {
	s.printLead(out)
	if s.Summary != "" {
		out.Line(screen.Plain, "")
	}
	if s.Message != "" {
		out.Line(screen.Dim, "Its status says: "+s.Message)
	}
	if s.Requests != nil {
		out.Line(screen.Plain, fmt.Sprintf("It is %s, and asks for %s.", s.QOSClass, s.spellRequests()))
	}
	disagreeing := map[string][]string{}
	for _, group := range s.Groups {
		printGroup(out, group)
		for _, node := range group.Nodes {
			if node.Disagreement != "" {
				disagreeing[node.Disagreement] = append(disagreeing[node.Disagreement], node.Name)
			}
		}
	}
	var disagreements []string
	for _, text := range slices.Sorted(maps.Keys(disagreeing)) {
		disagreements = append(disagreements, "On "+units.Abridge(disagreeing[text])+" "+text+".")
	}
	out.Notes("Where the scheduler and the kubelet differ", screen.Yellow, disagreements)
	out.Notes("What the objects cannot tell", screen.Dim, s.Notes)
}

func (s printable) spellRequests() string {
	var amounts []string
	for _, name := range slices.SortedFunc(maps.Keys(s.Requests), node.CompareResources) {
		amounts = append(amounts, explain.Amount(name, s.Requests[name]))
	}
	if len(amounts) == 0 {
		return "nothing"
	}
	return strings.Join(amounts, ", ")
}

func printGroup(out screen.Screen, g survey.Group) {
	out.Line(screen.Plain, "")
	out.Line(cmp.Or(styles[g.Cause], screen.Yellow), units.Count(len(g.Nodes), "node")+": "+g.Summary())
	var rows []screen.Row
	for _, node := range g.Nodes[:min(len(g.Nodes), survey.MostShown)] {
		rows = append(rows, screen.Cells("", node.Name, node.Detail))
		if len(node.LargestRequests) > 0 {
			rows = append(rows, screen.Row{
				{}, {}, {Text: "→ it would fit with " + explain.SpellRequests(node.LargestRequests), Style: screen.Bold},
			})
		}
		if len(node.PodsInTheWay) > 0 {
			rows = append(rows, screen.Row{
				{}, {}, {Text: "→ it would fit after the end of " + units.Abridge(node.PodsInTheWay), Style: screen.Bold},
			})
		}
	}
	out.Table(nil, rows)
	if more := len(g.Nodes) - survey.MostShown; more > 0 {
		out.Line(screen.Dim, fmt.Sprintf("  and %d more, which -o json lists", more))
	}
}
