package doctor

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// printed is a diagnosis that can show itself.
type printed nodecheck.Diagnosis

// Print shows the findings, each with its remedy below it.
func (d printed) Print(out screen.Screen) {
	styles := map[nodecheck.Status]screen.Style{
		nodecheck.OK:   screen.Green,
		nodecheck.Warn: screen.Yellow,
		nodecheck.Fail: screen.Red,
		nodecheck.Skip: screen.Dim,
	}
	var rows []screen.Row
	counts := map[nodecheck.Status]int{}
	for _, finding := range d.Findings {
		counts[finding.Status]++
		rows = append(rows, screen.Row{
			{Text: string(finding.Status), Style: styles[finding.Status]}, {Text: string(finding.Check)}, {Text: finding.Detail},
		})
		if finding.Remedy != "" {
			rows = append(rows, screen.Row{{}, {}, {Text: "→ " + finding.Remedy, Style: screen.Bold}})
		}
	}
	out.Table([]string{"STATUS", "CHECK", "FINDING"}, rows)
	out.Section("Node " + d.Node + ": " + units.Count(counts[nodecheck.Fail], "failure") + ", " +
		units.Count(counts[nodecheck.Warn], "warning"))
}
