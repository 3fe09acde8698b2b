package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

var headings = map[Cause]screen.Cell{
	Fits:         {Text: "the kubelet would admit it", Style: screen.Green},
	NotAligned:   {Text: "the pod is not Guaranteed, so nothing is aligned", Style: screen.Green},
	Uncertain:    {Text: "it may or may not fit", Style: screen.Yellow},
	NoZone:       {Text: "no zone has room", Style: screen.Red},
	NoWholeCores: {Text: "it cannot get whole cores", Style: screen.Red},
	NodeFull:     {Text: "the node as a whole has no room", Style: screen.Red},
	Mismatch:     {Text: "the fingerprint does not match, so the scheduler keeps its own, lower numbers", Style: screen.Yellow},
	Stale:        {Text: "the object is stale; is the exporter running?", Style: screen.Yellow},
	NoObject:     {Text: "the object is missing; is the exporter running?", Style: screen.Yellow},
	RuledOut:     {Text: "the pod may not go there", Style: screen.Dim},
}

// Print shows the groups, with the first few nodes of each.
func (s Survey) Print(out screen.Screen) {
	switch subject := strings.TrimSpace("Pod " + s.Pod); {
	case s.State != "":
		out.Line(screen.Bold, subject+" "+s.State)
	case s.Fits:
		out.Line(screen.Green, subject+" fits on some node")
	default:
		out.Line(screen.Red, subject+" is not known to fit on any node")
	}
	if s.Message != "" {
		out.Line(screen.Dim, "  "+s.Message)
	}
	if s.Requests != nil {
		out.Line(screen.Plain, fmt.Sprintf("It is %s, and asks for %s.", s.QOSClass, s.spellRequests()))
	}
	disagreeing := map[string][]string{}
	for _, group := range s.Groups {
		group.print(out)
		for _, node := range group.Nodes {
			if node.Disagreement != "" {
				disagreeing[node.Disagreement] = append(disagreeing[node.Disagreement], node.Name)
			}
		}
	}
	var disagreements []string
	for _, text := range slices.Sorted(maps.Keys(disagreeing)) {
		disagreements = append(disagreements, "On "+abridge(disagreeing[text])+" "+text+".")
	}
	out.Notes("Where the scheduler and the kubelet differ", screen.Yellow, disagreements)
	out.Notes("What the objects cannot tell", screen.Dim, s.Notes)
}

func (s Survey) spellRequests() string {
	var amounts []string
	for _, name := range slices.SortedFunc(maps.Keys(s.Requests), node.CompareResources) {
		amounts = append(amounts, fit.Amount(name, s.Requests[name]))
	}
	if len(amounts) == 0 {
		return "nothing"
	}
	return strings.Join(amounts, ", ")
}

func (g Group) print(out screen.Screen) {
	heading := headings[g.Cause]
	out.Line(screen.Plain, "")
	out.Line(heading.Style, screen.Count(len(g.Nodes), "node")+": "+heading.Text)
	var rows []screen.Row
	for _, node := range g.Nodes[:min(len(g.Nodes), mostShown)] {
		rows = append(rows, screen.Cells("", node.Name, node.Detail))
		if len(node.LargestRequests) > 0 {
			rows = append(rows, screen.Row{{}, {}, {Text: "→ it would fit with " + fit.SpellRequests(node.LargestRequests), Style: screen.Bold}})
		}
	}
	out.Table(nil, rows)
	if more := len(g.Nodes) - mostShown; more > 0 {
		out.Line(screen.Dim, fmt.Sprintf("  and %d more, which -o json lists", more))
	}
}
