package admission

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// hints describes the sets of zones on which a manager could serve a request. The kubelet lists them all, which takes
// 2^n steps for n zones. This type answers the same questions without that list.
type hints struct {
	resource corev1.ResourceName
	// zones has every zone that the manager knows. A hint is a set of zones that has room, and that is either a subset
	// of open or one of groups. Only the memory manager has groups.
	zones, open node.ZoneSet
	groups      []node.ZoneSet
	// hasRoom tells whether some zones can serve the request now, and hadRoom whether they could on an empty node.
	hasRoom, hadRoom func(node.ZoneSet) bool
	// atLeast is a lower bound on the number of zones that the request needs. It only saves work.
	atLeast int
	// isAlsoPreferred, if set, makes further hints preferred beside those of the preferred size. align-by-socket needs
	// it.
	isAlsoPreferred func(zones node.ZoneSet, preferredSize int) bool
	// tiedTo has the zones of what an init container left for reuse. It is used only to explain a rejection.
	tiedTo node.ZoneSet
}

func (h hints) has(zones node.ZoneSet) bool {
	return zones != 0 && (h.open.Includes(zones) || slices.Contains(h.groups, zones)) && h.hasRoom(zones)
}

func (h hints) isEmpty() bool { return !h.has(h.open) && !slices.ContainsFunc(h.groups, h.hasRoom) }

// preferredSize returns the number of zones that the request needs on an empty node, or 0 if that is above most.
// The kubelet prefers the hints of this size.
func (s *search) preferredSize(h hints, most int) int {
	if !h.hadRoom(h.zones) {
		return 0
	}
	return s.first(h.zones, 0, h.atLeast, most, h.hadRoom).Count()
}

// fewestZones returns how many zones a request would need if all were as large as the largest.
func fewestZones(count int64, sizes node.PerZone) int {
	var largest int64
	for _, size := range sizes {
		largest = max(largest, size)
	}
	return int(min(divideUp(count, largest), node.MaxZones))
}

// narrowest returns the best hint that includes some zones, or the empty set.
func (s *search) narrowest(h hints, must node.ZoneSet) (best node.ZoneSet) {
	if h.open.Includes(must) && h.has(h.open) {
		best = s.first(h.open, must, h.atLeast, node.MaxZones, h.hasRoom)
	}
	for _, group := range h.groups {
		isNarrower := best == 0 || group.Count() < best.Count() || group.Count() == best.Count() && group < best
		if isNarrower && group.Includes(must) && h.hasRoom(group) {
			best = group
		}
	}
	return best
}

// first returns the narrowest subset that includes must, has between least and most zones and passes a test, or the empty set.
func (s *search) first(of, must node.ZoneSet, least, most int, passes func(node.ZoneSet) bool) node.ZoneSet {
	for size := max(1, least, must.Count()); size <= min(most, of.Count()); size++ {
		for added := range s.subsets(of&^must, size-must.Count()) {
			if passes(must | added) {
				return must | added
			}
		}
	}
	return 0
}

// subsets yields the subsets of one size in the kubelet's order, the lower mask first, for as long as the search may go on.
func (s *search) subsets(of node.ZoneSet, size int) iter.Seq[node.ZoneSet] {
	return func(yield func(node.ZoneSet) bool) {
		eachSubset(of, size, 0, func(set node.ZoneSet) bool { return s.spend(size) && yield(set) })
	}
}

// eachSubset visits chosen plus each subset of a size. It returns false if visit did.
func eachSubset(of node.ZoneSet, size int, chosen node.ZoneSet, visit func(node.ZoneSet) bool) bool {
	if size == 0 {
		return visit(chosen)
	}
	var below node.ZoneSet
	for highest := range of.All() {
		if below.Count() >= size-1 && !eachSubset(below, size-1, chosen|node.ZonesOf(highest), visit) {
			return false
		}
		below |= node.ZonesOf(highest)
	}
	return true
}
