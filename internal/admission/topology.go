package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const preferClosestOption = "prefer-closest-numa-nodes"

// affinity is the topology manager's choice. With no zones, each manager chooses for itself.
type affinity struct {
	zones       ZoneSet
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
		return affinity{a.node.Zones, true}, nil
	}
	most := MaxZones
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
	return affinity{}, a.reject(TopologyAffinityError, a.explain(all, sizes), only(wanted, a.node.hasZones)...)
}

// hintsFor returns the hints for each resource that has a say.
func (a *attempt) hintsFor(wanted []node.Request) []hints {
	var all []hints
	memory := only(wanted, node.IsMemory)
	for _, request := range wanted {
		switch {
		case request.Name == corev1.ResourceCPU:
			all = append(all, a.cpuHints(request.Count/MilliPerCPU))
		case node.IsMemory(request.Name):
			// A memory manager that finds no room gives no hints at all, which counts as having no preference.
			// It objects later, and the pod gets an UnexpectedAdmissionError.
			if h := a.memoryHints(memory); !h.isEmpty() {
				all = append(all, h)
			}
		case a.node.hasZones(request.Name):
			all = append(all, a.deviceHints(request))
		}
	}
	return all
}

// bestPreferred returns the best set of zones that is a preferred hint of every resource, or the empty set.
func (a *attempt) bestPreferred(all []hints, sizes []int) (best ZoneSet) {
	if slices.Min(sizes) != slices.Max(sizes) || slices.ContainsFunc(all, hints.isEmpty) {
		return 0
	}
	for zones := range a.subsets(commonZones(all), 0, sizes[0], sizes[0]) {
		if slices.ContainsFunc(all, func(h hints) bool { return !h.has(zones) }) {
			continue
		}
		if !a.prefersClosest() {
			return zones
		}
		if best == 0 || a.distance(zones) < a.distance(best) {
			best = zones
		}
	}
	return best
}

// bestOverlap is best-effort's last resort. It takes one hint of each resource, in every combination, and keeps the
// overlap whose size comes closest to the widest need. So the result need not have room for anything.
func (a *attempt) bestOverlap(all []hints) ZoneSet {
	all = slices.DeleteFunc(all, hints.isEmpty)
	within, widestNeed := commonZones(all)&a.node.Zones, 0
	overlaps := map[ZoneSet]bool{within: true}
	for _, h := range all {
		widestNeed = max(widestNeed, a.narrowest(h, 0).Count())
		next := map[ZoneSet]bool{}
		known := slices.Collect(maps.Keys(overlaps))
		for zones := range a.subsets(within, 0, 1, MaxZones) {
			if !h.meets(zones, within) || !a.spend(len(known)) {
				continue
			}
			for _, overlap := range known {
				next[overlap&zones] = true
			}
		}
		overlaps = next
	}
	if delete(overlaps, 0); len(overlaps) == 0 {
		return a.node.Zones
	}
	// An overlap that is too narrow beats one that is too wide.
	miss := func(zones ZoneSet) int {
		if zones.Count() > widestNeed {
			return zones.Count()
		}
		return widestNeed - zones.Count()
	}
	return slices.MinFunc(slices.Collect(maps.Keys(overlaps)), func(x, y ZoneSet) int {
		return cmp.Or(cmp.Compare(miss(x), miss(y)), cmp.Compare(a.distance(x), a.distance(y)), cmp.Compare(x, y))
	})
}

func commonZones(all []hints) ZoneSet {
	common := ^ZoneSet(0)
	for _, h := range all {
		common &= h.zones
	}
	return common
}

func (a *attempt) prefersClosest() bool {
	isOn, _ := strconv.ParseBool(a.node.Policy.TopologyOptions[preferClosestOption])
	return isOn && a.policy != node.SingleNUMANode
}

// distance orders sets of one size, where the kubelet prefers the closest zones.
func (a *attempt) distance(zones ZoneSet) (total int64) {
	if !a.prefersClosest() {
		return 0
	}
	for from := range zones.All() {
		if distances := a.node.Distances[from]; distances != nil {
			total += distances.sum(zones)
		}
	}
	return total
}

// explain says why no set of zones is preferred by every resource.
func (a *attempt) explain(all []hints, sizes []int) string {
	var tiedTo ZoneSet
	var needs []string
	for i, h := range all {
		switch tiedTo |= h.tiedTo; {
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
