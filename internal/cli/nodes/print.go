package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Print shows the table and a summary. Rows printed to the same table later line up with it.
func (o Overview) Print(table *screen.Table) {
	table.Print([]string{"NODE", "POLICY", "SCOPE", "HEALTH", "LARGEST POD", "ZONE", "FREE CPUS", "FREE MEMORY", "OTHER FREE"},
		Rows(o.Nodes))
	states := map[State]int{}
	unhealthy := 0
	for _, node := range o.Nodes {
		states[node.State]++
		if node.State == Published && len(node.Findings) > 0 {
			unhealthy++
		}
	}
	summary := fmt.Sprintf("%s: %d with no object, %d with other findings", units.Count(len(o.Nodes)-states[NoNode], "node"),
		states[NoObject], unhealthy)
	if states[NoNode] > 0 {
		summary += "; " + units.Count(states[NoNode], "object") + " with no Node"
	}
	table.Section(summary)
	if states[NoObject]+unhealthy > 0 {
		table.Line(screen.Dim, "`kubectl nrt doctor` has the details, and a remedy for each.")
	}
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
		for _, cells := range zoneRows(node.Zones) {
			rows = append(rows, append(lead, cells...))
			lead = screen.Cells(node.Name, "", "", "", "")
		}
	}
	return rows
}

func (n Node) leadCells() screen.Row {
	state := screen.Cell{Text: "(" + string(n.State) + ")", Style: screen.Red}
	if n.State == NoObject || n.State == Gone {
		return screen.Row{{Text: n.Name}, state}
	}
	if n.State != NoNode {
		state = n.healthCell()
	}
	if n.Cordoned {
		state = screen.Cell{Text: "cordoned, " + state.Text, Style: screen.Yellow}
	}
	largest := screen.Cell{Text: "none", Style: screen.Red}
	if fit := n.LargestPod; fit != nil {
		largest = screen.Cell{Text: units.Count(int(fit.CPUs), "CPU") + ", " + screen.Amount(corev1.ResourceMemory, fit.MemoryBytes)}
	}
	if slices.ContainsFunc(n.Findings, func(f health.Finding) bool { return f.Fault.OutdatesNumbers() }) {
		largest = screen.Cell{Text: "unknown; old numbers:", Style: screen.Red}
	}
	return append(screen.Cells(n.Name, cmp.Or(n.Policy, "unknown"), cmp.Or(string(n.Scope), "unknown")), state, largest)
}

func (n Node) healthCell() screen.Cell {
	if len(n.Findings) == 0 {
		return screen.Cell{Text: "ok", Style: screen.Green}
	}
	style := screen.Yellow
	var summaries []string
	for _, finding := range n.Findings {
		summaries = append(summaries, finding.Fault.Summary())
		if finding.IsFailure {
			style = screen.Red
		}
	}
	return screen.Cell{Text: strings.Join(summaries, ", "), Style: style}
}

// zoneRows folds the zones that have neither CPUs nor devices into one row. Some machines have dozens.
func zoneRows(zones []nrt.Zone) (rows []screen.Row) {
	isBare := func(z nrt.Zone) bool {
		return z.ID >= 0 && !slices.ContainsFunc(z.Resources, func(r node.Amounts) bool {
			return r.Name != corev1.ResourceMemory && max(r.Capacity, r.Allocatable, r.Available) > 0
		})
	}
	var bare []int
	memory := node.Amounts{Name: corev1.ResourceMemory}
	for _, zone := range zones {
		if !isBare(zone) {
			rows = append(rows, zoneCells(zone))
			continue
		}
		own := zone.Resource(memory.Name)
		bare = append(bare, zone.ID)
		memory.Allocatable += own.Allocatable
		memory.Available += own.Available
	}
	if len(bare) > 0 {
		note := screen.Cell{Text: "(" + units.Count(len(bare), "zone") + " without CPUs)", Style: screen.Dim}
		rows = append(rows, append(screen.Cells(screen.ZoneRange(bare), "-", freeOf(memory)), note))
	}
	return rows
}

func zoneCells(z nrt.Zone) screen.Row {
	var others []string
	for _, r := range z.Resources {
		if r.Name != corev1.ResourceCPU && r.Name != corev1.ResourceMemory {
			others = append(others, string(r.Name)+" "+freeOf(r))
		}
	}
	return screen.Cells(z.Name, freeOf(z.Resource(corev1.ResourceCPU)), freeOf(z.Resource(corev1.ResourceMemory)),
		strings.Join(others, ", "))
}

func freeOf(r node.Amounts) string {
	if r.Name == "" {
		return "-"
	}
	return screen.Amount(r.Name, r.Available) + "/" + screen.Amount(r.Name, r.Allocatable)
}
