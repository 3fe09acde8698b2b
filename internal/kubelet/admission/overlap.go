package admission

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// bestOverlap is best-effort's last resort. The kubelet takes one hint of each resource, in every combination, and
// keeps the overlap whose size comes closest to the widest need. So the result need not have room for anything.
func (a *attempt) bestOverlap(all []hints) node.ZoneSet {
	all = slices.DeleteFunc(all, hints.isEmpty)
	if len(all) == 0 {
		return a.zones
	}
	within := commonZones(all)
	widestNeed := 0
	for _, h := range all {
		widestNeed = max(widestNeed, a.narrowest(h, 0).Count())
	}
	isOverlap := func(zones node.ZoneSet) bool { return a.canOverlapIn(zones, all, make([]node.ZoneSet, 0, len(all))) }
	for rank := range max(widestNeed, within.Count()) {
		// An overlap that is too narrow beats one that is too wide.
		size := rank + 1
		if rank < widestNeed {
			size = widestNeed - rank
		}
		if zones := a.best(within, size, isOverlap); zones != 0 {
			return zones
		}
	}
	return a.zones
}

// canOverlapIn tells whether some hints, one of each resource, have exactly the target in common.
// It starts from the widest hints. chosen has those of the first resources.
func (s *search) canOverlapIn(target node.ZoneSet, all []hints, chosen []node.ZoneSet) bool {
	if len(chosen) == len(all) {
		return s.canNarrowTo(target, all, chosen)
	}
	h := all[len(chosen)]
	works := func(widest node.ZoneSet) bool {
		return widest.Includes(target) && h.has(widest) && s.canOverlapIn(target, all, append(chosen, widest))
	}
	return works(h.open) || slices.ContainsFunc(h.groups, works)
}

// canNarrowTo tells whether each other zone that the chosen hints have in common can be dropped from one of them.
func (s *search) canNarrowTo(target node.ZoneSet, all []hints, chosen []node.ZoneSet) bool {
	surplus := ^target
	for _, zones := range chosen {
		surplus &= zones
	}
	if surplus == 0 {
		return true
	}
	// A zone that no resource can do without ends the search, before the others are tried in every way.
	for zone := range surplus.All() {
		isSpare := false
		for i, h := range all {
			isSpare = isSpare || h.has(chosen[i]&^node.ZonesOf(zone))
		}
		if !s.spend(len(all)) || !isSpare {
			return false
		}
	}
	for i, h := range all {
		before := chosen[i]
		chosen[i] &^= node.ZonesOf(surplus.Lowest())
		works := h.has(chosen[i]) && s.canNarrowTo(target, all, chosen)
		chosen[i] = before
		if works {
			return true
		}
	}
	return false
}
