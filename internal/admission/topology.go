package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const preferClosestOption = "prefer-closest-numa-nodes"

// affinity is the topology manager's choice. With no zones, each manager chooses for itself.
type affinity struct {
	zones       node.ZoneSet
	isPreferred bool
}

// align merges the managers' hints, as the topology manager does.
func (a *attempt) align(wanted []node.Request) (affinity, *Rejection) {
	if a.policy == node.TopologyNone {
		return affinity{}, nil
	}
	all := a.hintsFor(wanted)
	switch {
	case len(all) == 0 && a.policy == node.SingleNUMANode:
		return affinity{isPreferred: true}, nil
	case len(all) == 0:
		return affinity{a.zones, true}, nil
	}
	most := node.MaxZones
	if a.policy == node.SingleNUMANode {
		most = 1
	}
	sizes := make([]int, len(all))
	for i, h := range all {
		sizes[i] = a.preferredSize(h, most)
	}
	if zones := a.bestPreferred(all, sizes); zones != 0 {
		return affinity{zones, true}, nil
	}
	if a.policy == node.BestEffort {
		return affinity{zones: a.bestOverlap(all)}, nil
	}
	return affinity{}, a.reject(TopologyAffinityError, a.explain(all, sizes), only(wanted, a.hasZones))
}

// hintsFor returns the hints for each resource that has a say.
func (a *attempt) hintsFor(wanted []node.Request) []hints {
	var all []hints
	memory := only(wanted, node.IsMemory)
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
func (a *attempt) bestPreferred(all []hints, sizes []int) node.ZoneSet {
	if slices.Min(sizes) != slices.Max(sizes) || slices.ContainsFunc(all, hints.isEmpty) {
		return 0
	}
	return a.best(commonZones(all), sizes[0], func(zones node.ZoneSet) bool {
		return !slices.ContainsFunc(all, func(h hints) bool { return !h.has(zones) })
	})
}

// best returns the topology manager's pick among the subsets of one size that pass a test, or the empty set.
func (a *attempt) best(of node.ZoneSet, size int, passes func(node.ZoneSet) bool) (best node.ZoneSet) {
	prefersClosest := a.policy != node.SingleNUMANode && a.Policy.HasTopologyOption(preferClosestOption)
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

// explain says why no set of zones is preferred by every resource.
func (a *attempt) explain(all []hints, sizes []int) string {
	var tiedTo node.ZoneSet
	var needs []string
	for i, h := range all {
		tiedTo |= h.tiedTo
		switch {
		case h.isEmpty():
			return fmt.Sprintf("all zones together have too little %s free", h.resource)
		case sizes[i] == 0:
			return fmt.Sprintf("it needs more %s than any one zone has, even on an empty node", h.resource)
		}
		needs = append(needs, fmt.Sprintf("%d for %s", sizes[i], h.resource))
	}
	detail := "no single zone has all that it needs"
	switch {
	case slices.Min(sizes) != slices.Max(sizes):
		return "the restricted policy wants every resource on the same zones, and on as few as it needs, but that is " + strings.Join(slices.Compact(needs), ", ")
	case sizes[0] > 1:
		detail = fmt.Sprintf("no %d zones together have all that it needs, and the restricted policy allows no more than an empty node would take", sizes[0])
	case a.policy == node.Restricted:
		detail += ", and the restricted policy allows no more zones than an empty node would take"
	}
	if tiedTo != 0 {
		detail += "; it must also stay with what its init container got, on zone " + cpulist.Format(tiedTo.IDs())
	}
	return detail
}
