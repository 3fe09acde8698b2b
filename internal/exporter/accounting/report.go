// Package accounting takes stock of a node, and sums it up by zone. It is pure: no clock, logger or client.
package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Report is the state of a node. The same statement always gives the same Report, which is never modified.
type Report struct {
	Reading *node.Reading
	// Inventory is the node as its kubelet sees it, so the operator's exclusions do not apply. Its tenants are parallel to Pods.
	Inventory *node.Inventory
	// Zones is the inventory less the exclusions, indexed by id.
	Zones []Zone
	// Pods is in order of name.
	Pods []Pod
	// CanMatch is false while some pod may hold more than it is charged for.
	CanMatch bool
	// KubeletIsRestarting tells that the numbers are from before the kubelet's end.
	KubeletIsRestarting bool
	LeakedCPUs          []int
	// Warnings are sorted, and each stays the same for as long as its cause lasts.
	Warnings []string

	vacancy *node.Vacancy
	layout  *cpuLayout
}

// Pod is one pod's part in the numbers.
type Pod struct {
	*ledger.Pod
	// Excluded tells that the settings offer the holdings to other pods.
	Excluded bool
	tenant   int
}

// Build accounts for a statement.
func Build(s *ledger.Statement, exclusions Exclusions) *Report {
	return new(Report).Next(s, exclusions)
}

// Next is Build for a later statement of the same node. It gives the same report, and shares what has not changed.
func (r *Report) Next(s *ledger.Statement, exclusions Exclusions) *Report {
	return reportOn(s, exclusions, layoutOf(s, r.layout))
}

func reportOn(s *ledger.Statement, exclusions Exclusions, layout *cpuLayout) *Report {
	r := &Report{Reading: s.Reading, Pods: make([]Pod, len(s.Pods)), CanMatch: s.CanMatch, KubeletIsRestarting: s.KubeletIsRestarting, LeakedCPUs: s.LeakedCPUs}
	r.layout = layout
	for i := range s.Pods {
		r.Pods[i] = Pod{Pod: &s.Pods[i], Excluded: exclusions.excludes(s.Pods[i].Name), tenant: i}
	}
	r.Inventory = takeStock(s, layout, r.Pods)
	r.vacancy = r.Inventory.Vacancy(func(tenant int) bool { return r.Pods[tenant].Excluded })
	r.Zones = make([]Zone, len(r.Inventory.Distances))
	isExcluded := func(r Resource) bool { return slices.Contains(exclusions.ExcludedResources, r.Name) }
	for _, real := range s.Reading.Machine.Zones {
		if r.Inventory.IsZone(real.ID) {
			zone := r.sumUp(s, real)
			zone.Resources = slices.DeleteFunc(zone.Resources, isExcluded)
			r.Zones[real.ID] = zone
		}
	}
	r.Warnings = r.warnings(s)
	return r
}

// Offers tells whether some zone lists a resource.
func (r *Report) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(r.Zones, func(zone Zone) bool { return zone.Lists(name) })
}

// Share returns what one of the report's pods holds of the inventory.
func (r *Report) Share(pod Pod) node.Share {
	return r.Inventory.Tenants[pod.tenant].Share
}

// Charges returns what one of the report's pods takes of the resources that the zones list, in order of zone.
func (r *Report) Charges(pod Pod) []node.Charge {
	if pod.Excluded {
		return nil
	}
	return slices.DeleteFunc(r.vacancy.Charges(pod.tenant), func(c node.Charge) bool { return !r.Zones[c.Zone].Lists(c.Resource) })
}

// NamesOf adds the names of a zone's resources to those of other zones.
func NamesOf(names []corev1.ResourceName, resources []Resource) []corev1.ResourceName {
	for _, r := range resources {
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Listed returns the resources that some zone lists.
func (r *Report) Listed() (names []corev1.ResourceName) {
	for _, zone := range r.Zones {
		names = NamesOf(names, zone.Resources)
	}
	return names
}
