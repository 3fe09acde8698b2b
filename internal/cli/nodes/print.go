package nodes

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
)

var verdictStyles = map[Verdict]screen.Style{Matches: screen.Green, Differs: screen.Red, None: screen.Yellow, Unknown: screen.Dim}

// Print shows the table and a summary. Rows printed to the same table later line up with it.
func (o Overview) Print(table *screen.Table) {
	table.Print([]string{"NODE", "POLICY", "FINGERPRINT", "LARGEST POD", "ZONE", "FREE CPUS", "FREE MEMORY", "OTHER FREE"}, Rows(o.Nodes))
	states, differ := map[State]int{}, 0
	for _, node := range o.Nodes {
		if states[node.State]++; node.Fingerprint.Verdict == Differs {
			differ++
		}
	}
	summary := fmt.Sprintf("%s: %d with no object, %d with a fingerprint that differs from the scheduler's", screen.Count(len(o.Nodes)-states[NoNode], "node"), states[NoObject], differ)
	if states[NoNode] > 0 {
		summary += "; " + screen.Count(states[NoNode], "object") + " with no Node"
	}
	table.Section(summary)
	table.Notes("Missing from this view", screen.Yellow, o.Missing)
}

// Rows returns a row for each zone. Each starts with the node's name, for grep.
func Rows(nodes []Node) []screen.Row {
	var rows []screen.Row
	for _, node := range nodes {
		lead := node.leadCells()
		if len(node.Zones) == 0 {
			rows = append(rows, lead)
		}
		for _, zone := range node.Zones {
			rows = append(rows, append(lead, zone.cells()...))
			lead = screen.Cells(node.Name, "", "", "")
		}
	}
	return rows
}

func (n Node) leadCells() screen.Row {
	state := screen.Cell{Text: "(" + string(n.State) + ")", Style: screen.Red}
	if n.State == NoObject || n.State == Gone {
		return screen.Row{{Text: n.Name}, state}
	}
	verdict := screen.Cell{Text: string(n.Fingerprint.Verdict), Style: verdictStyles[n.Fingerprint.Verdict]}
	if n.State == NoNode {
		verdict = state
	}
	largest := screen.Cell{Text: "none", Style: screen.Red}
	if fit := n.LargestPod; fit != nil {
		largest = screen.Cell{Text: screen.Count(int(fit.CPUs), "CPU") + ", " + screen.Amount(corev1.ResourceMemory, fit.MemoryBytes)}
	}
	return append(screen.Cells(n.Name, cmp.Or(n.Policy, "unknown")), verdict, largest)
}

func (z Zone) cells() screen.Row {
	var others []string
	for _, r := range z.Resources {
		if r.Name != corev1.ResourceCPU && r.Name != corev1.ResourceMemory {
			others = append(others, string(r.Name)+" "+freeOf(r))
		}
	}
	return screen.Cells(z.Name, freeOf(z.resource(corev1.ResourceCPU)), freeOf(z.resource(corev1.ResourceMemory)), strings.Join(others, ", "))
}

func freeOf(r accounting.Resource) string {
	if r.Name == "" {
		return "-"
	}
	return screen.Amount(r.Name, r.Available) + "/" + screen.Amount(r.Name, r.Allocatable)
}
