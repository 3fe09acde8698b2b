package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// affinity is the topology manager's choice of zones. If it is empty, each manager chooses for itself.
type affinity struct {
	zones       node.ZoneSet
	isPreferred bool
}

// align chooses the zones for what some containers want together.
func (a *attempt) align(wanted []node.Request, containers []node.Container) (affinity, *Rejection) {
	if a.policy == node.TopologyNone || a.skipsZones {
		isOnZones := func(request node.Request) bool { return a.hasZones(request.Name) }
		a.isMisaligned = a.isMisaligned || a.zones.Count() > 1 && slices.ContainsFunc(wanted, isOnZones)
		return affinity{}, nil
	}
	// The memory manager gives no hints for a request with a fraction of a byte. It rejects the pod later.
	if slices.ContainsFunc(containers, func(c node.Container) bool { return c.HasFractionalMemory }) {
		wanted = only(wanted, func(name corev1.ResourceName) bool { return !node.IsMemory(name) })
	}
	return a.merge(a.hintsFor(wanted), wanted)
}

// merge combines the managers' hints, as the topology manager does.
func (a *attempt) merge(all []hints, wanted []node.Request) (affinity, *Rejection) {
	switch {
	case len(all) == 0 && a.policy == node.SingleNUMANode:
		return affinity{isPreferred: true}, nil
	case len(all) == 0:
		return affinity{a.zones, true}, nil
	}
	for _, option := range a.unknownForZones {
		a.cannotFollow(option)
	}
	most := node.MaxZones
	if a.policy == node.SingleNUMANode {
		most = 1
	}
	sizes := make([]int, len(all))
	for i, h := range all {
		sizes[i] = a.preferredSize(h, most)
	}
	if zones := a.bestPreferred(all, sizes, most); zones != 0 {
		return affinity{zones, true}, nil
	}
	explain := func() string { return a.explain(all, sizes) }
	if a.policy == node.BestEffort {
		a.noteMisalignment(wanted, explain)
		return affinity{zones: a.bestOverlap(all)}, nil
	}
	return affinity{}, a.reject(TopologyAffinityError, wanted, explain)
}

// hintsFor returns the hints of each wanted resource that has a preference for zones.
func (a *attempt) hintsFor(wanted []node.Request) []hints {
	all := make([]hints, 0, len(wanted))
	memory := memoryAmong(wanted)
	for _, request := range wanted {
		switch {
		case request.Name == corev1.ResourceCPU:
			all = append(all, a.cpuHints(request.Count/node.MilliPerCPU))
		case node.IsMemory(request.Name):
			// A memory manager that finds no room gives no hints at all, which counts as having no preference.
			// It objects later, and the pod gets an UnexpectedAdmissionError.
			if h := a.memoryHints(memory); !h.isEmpty() {
				all = append(all, h)
			}
		case a.hasZones(request.Name):
			all = append(all, a.deviceHints(request))
		}
	}
	return all
}

// bestPreferred returns the best set of zones that is a preferred hint of every resource, or the empty set.
func (a *attempt) bestPreferred(all []hints, sizes []int, most int) node.ZoneSet {
	if slices.Min(sizes) == 0 || slices.ContainsFunc(all, hints.isEmpty) {
		return 0
	}
	isPreferredByAll := func(zones node.ZoneSet) bool {
		for i, h := range all {
			if !h.has(zones) || zones.Count() != sizes[i] && !h.isAlsoPreferred(zones, sizes[i]) {
				return false
			}
		}
		return true
	}
	within := commonZones(all)
	for size := slices.Max(sizes); size <= min(most, within.Count()); size++ {
		for i, h := range all {
			if size != sizes[i] && h.isAlsoPreferred == nil {
				return 0
			}
		}
		if zones := a.chooseZones(within, size, isPreferredByAll); zones != 0 {
			return zones
		}
	}
	return 0
}

// best returns the topology manager's pick among the subsets of one size that pass a test, or the empty set.
func (a *attempt) best(of node.ZoneSet, size int, passes func(node.ZoneSet) bool) (best node.ZoneSet) {
	prefersClosest := a.policy != node.SingleNUMANode && a.prefersClosest
	for zones := range a.subsets(of, size) {
		if (best == 0 || a.distance(zones) < a.distance(best)) && passes(zones) {
			best = zones
		}
		if best != 0 && !prefersClosest {
			break
		}
	}
	return best
}

func commonZones(all []hints) node.ZoneSet {
	common := ^node.ZoneSet(0)
	for _, h := range all {
		common &= h.zones
	}
	return common
}

// distance adds up the distances between all pairs of some zones.
func (n *Node) distance(zones node.ZoneSet) (total int64) {
	for from := range zones.All() {
		total += n.Distances[from].Sum(zones)
	}
	return total
}
