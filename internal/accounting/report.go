// Package accounting works out what each zone has and has left. It is pure: no clock, logger or client.
package accounting

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Report is the state of a node. The same statement always gives the same Report, which is never modified.
type Report struct {
	Reading *node.Reading
	// Allocatable is the kubelet's last complete reply.
	Allocatable node.Resources
	// Zones is indexed by id.
	Zones []Zone
	// Pods is in order of name.
	Pods []Pod
	// CanMatch is false while some pod may hold more than it is charged for.
	CanMatch                        bool
	CPUManagerOff, MemoryManagerOff bool
	LeakedCPUs                      []int
	// Warnings are sorted, and each stays the same for as long as its cause lasts.
	Warnings []string

	// cpus is indexed by CPU id.
	cpus []cpu
}

// Zone is one NUMA zone. One that only fills a gap in the ids has neither costs nor resources.
type Zone struct {
	Costs     []Cost
	Resources []Resource
	// MemoryGroup lists the zones that a memory block spans with this one. They refuse single-zone memory.
	MemoryGroup []int
	// UnusableCPUs counts the allocatable CPUs that the kubelet will never hand out.
	UnusableCPUs int64
}

// IsFiller tells that the machine has no zone of this id.
func (z Zone) IsFiller() bool { return z.Costs == nil }

// Cost is the distance to a zone.
type Cost struct {
	Zone     int
	Distance int64
}

// Resource is counted in CPUs, bytes or devices. 0 ≤ Available ≤ Allocatable ≤ Capacity.
type Resource struct {
	Name        corev1.ResourceName `json:"name"`
	Capacity    int64               `json:"capacity"`
	Allocatable int64               `json:"allocatable"`
	Available   int64               `json:"available"`
}

// Pod is one pod's part in the numbers.
type Pod struct {
	*ledger.Pod
	// Excluded tells that the settings offer the holdings to other pods.
	Excluded bool
	// spanning is how its blocks on several zones were split.
	spanning []Charge
}

// Build accounts for a statement.
func Build(s *ledger.Statement, exclusions Exclusions) *Report {
	r := &Report{
		Reading: s.Reading, Allocatable: s.Allocatable, Pods: make([]Pod, len(s.Pods)), CanMatch: s.CanMatch,
		CPUManagerOff: s.CPUManagerOff, MemoryManagerOff: s.MemoryManagerOff, LeakedCPUs: s.LeakedCPUs,
	}
	for i := range s.Pods {
		r.Pods[i] = Pod{Pod: &s.Pods[i], Excluded: exclusions.excludes(s.Pods[i].Name)}
	}
	r.openZones()
	r.countCPUs(s)
	r.countMemory(s)
	strays := r.countDevices(s)
	for i := range r.Zones {
		zone := &r.Zones[i]
		zone.Resources = slices.DeleteFunc(zone.Resources, func(r Resource) bool { return slices.Contains(exclusions.ExcludedResources, r.Name) })
		slices.SortFunc(zone.Resources, func(a, b Resource) int { return CompareResources(a.Name, b.Name) })
	}
	r.Warnings = r.warnings(s, strays)
	return r
}

// CompareResources orders resources as zones list them: cpu, memory, hugepages, devices.
func CompareResources(a, b corev1.ResourceName) int {
	rank := func(name corev1.ResourceName) int {
		return slices.Index([]bool{name == corev1.ResourceCPU, name == corev1.ResourceMemory, node.IsMemory(name), true}, true)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// Offers tells whether some zone lists a resource.
func (r *Report) Offers(name corev1.ResourceName) bool {
	for id := range r.Zones {
		if r.resource(id, name) != nil {
			return true
		}
	}
	return false
}

// IsManaged tells whether the kubelet pins a resource, which it does not if its manager is off.
func (r *Report) IsManaged(name corev1.ResourceName) bool {
	return (name != corev1.ResourceCPU || !r.CPUManagerOff) && (!node.IsMemory(name) || !r.MemoryManagerOff)
}
