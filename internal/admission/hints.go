package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// hints describes the sets of zones on which a manager could serve a request. The kubelet lists them all, which takes
// 2^n steps. This answers the same questions without the list.
type hints struct {
	resource corev1.ResourceName
	// zones is all that the manager knows. A hint is any subset of open, or one of groups, that has room.
	zones, open ZoneSet
	groups      []ZoneSet
	// hasRoom tells whether some zones can serve the request now, and hadRoom whether they could on an empty node.
	hasRoom, hadRoom func(ZoneSet) bool
	// tiedTo has the zones of what an init container left for reuse. It is for explanations.
	tiedTo ZoneSet
}

func (h hints) has(zones ZoneSet) bool {
	return zones != 0 && (h.open.includes(zones) || slices.Contains(h.groups, zones)) && h.hasRoom(zones)
}

// meets tells whether some hint has exactly these zones of those in within.
func (h hints) meets(zones, within ZoneSet) bool {
	return h.has(zones|h.open&^within) || slices.ContainsFunc(h.groups, func(group ZoneSet) bool { return group&within == zones && h.hasRoom(group) })
}

func (h hints) isEmpty() bool { return !h.meets(0, 0) }

// preferredSize returns the number of zones that the request needs on an empty node, or 0 if that is above most.
// The kubelet prefers the hints of this size.
func (s *search) preferredSize(h hints, most int) int {
	if h.hadRoom(h.zones) {
		for zones := range s.subsets(h.zones, 0, 1, most) {
			if h.hadRoom(zones) {
				return zones.Count()
			}
		}
	}
	return 0
}

// narrowest returns the best hint that includes some zones, or the empty set.
func (s *search) narrowest(h hints, must ZoneSet) (best ZoneSet) {
	if h.open.includes(must) && h.has(h.open) {
		for zones := range s.subsets(h.open, must, 1, MaxZones) {
			if h.hasRoom(zones) {
				best = zones
				break
			}
		}
	}
	for _, group := range h.groups {
		if group.includes(must) && group.isNarrowerThan(best) && h.hasRoom(group) {
			best = group
		}
	}
	return best
}
