// Package accounting turns the ledger's statement into a report: an inventory of the node, and the amounts of each zone.
// It is pure: it has no clock, logger or client. Start with Build.
package accounting

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Build returns the report for a statement.
func Build(s *ledger.Statement, exclusions Exclusions) *node.Report {
	return new(Builder).Next(s, exclusions)
}

// Builder builds the reports of one node in turn. It keeps the layout of the CPUs, which rarely changes.
type Builder struct{ layout *cpuLayout }

// Next is Build for a later statement of the same node. It gives the same report, and shares what has not changed.
func (b *Builder) Next(s *ledger.Statement, exclusions Exclusions) *node.Report {
	b.layout = layoutOf(s, b.layout)
	return reportOn(s, exclusions, b.layout)
}

func reportOn(s *ledger.Statement, exclusions Exclusions, layout *cpuLayout) *node.Report {
	r := &node.Report{
		Reading: s.Reading, Pods: make([]node.ReportedPod, len(s.Pods)), CanMatch: s.CanMatch,
		KubeletIsRestarting: s.KubeletIsRestarting, LeakedCPUs: s.LeakedCPUs,
	}
	for i := range s.Pods {
		r.Pods[i] = node.ReportedPod{ChargedPod: &s.Pods[i], Excluded: exclusions.excludes(s.Pods[i].Name), Index: i}
	}
	r.Inventory = buildInventory(s, layout, r.Pods)
	r.Free = r.Inventory.Free(func(i int) bool { return r.Pods[i].Excluded })
	r.Zones = make([]node.ZoneAmounts, len(r.Inventory.Distances))
	isExcluded := func(r node.Amounts) bool { return slices.Contains(exclusions.ExcludedResources, r.Name) }
	for _, real := range s.Reading.Machine.Zones {
		if r.Inventory.IsZone(real.ID) {
			zone := sumUp(r, s, real)
			zone.Resources = slices.DeleteFunc(zone.Resources, isExcluded)
			r.Zones[real.ID] = zone
		}
	}
	r.Warnings = warnings(r, s)
	return r
}
