package admission

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// bestOverlap returns the zones that best-effort chooses when no set of zones is preferred by every resource.
//
// The kubelet takes one hint of each resource, in every combination, and intersects them. It keeps the intersection
// whose size is closest to the number of zones that the widest resource needs. The result need not have room for
// anything.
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
		// The kubelet tries the needed size first, then narrower ones, and only then wider ones.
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

// canOverlapIn tells whether there are hints, one of each resource, whose intersection is exactly the target. It picks a
// widest hint for each resource in turn, and chosen has those picked so far. canNarrowTo then narrows them.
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
	// If every resource needs one of the surplus zones, the target cannot be reached. Finding that out first saves
	// trying the other zones in every order.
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
