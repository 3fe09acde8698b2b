package admission

import (
	"iter"
	"math/bits"
	"slices"
)

// MaxZones is the width of the bit masks in which the kubelet keeps zones.
const MaxZones = 64

// ZoneSet is a set of zone ids, as a bit mask.
type ZoneSet uint64

// ZonesOf returns the set of some ids. It leaves out those that the kubelet cannot use.
func ZonesOf(ids ...int) (set ZoneSet) {
	for _, id := range ids {
		if id >= 0 && id < MaxZones {
			set |= 1 << id
		}
	}
	return set
}

// Count returns the number of zones.
func (s ZoneSet) Count() int { return bits.OnesCount64(uint64(s)) }

// Has tells whether a zone is in the set.
func (s ZoneSet) Has(id int) bool { return s&ZonesOf(id) != 0 }

// All yields the ids in ascending order.
func (s ZoneSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(s); rest != 0 && yield(bits.TrailingZeros64(rest)); rest &= rest - 1 {
		}
	}
}

// IDs returns the ids in ascending order.
func (s ZoneSet) IDs() []int { return slices.Collect(s.All()) }

func (s ZoneSet) includes(other ZoneSet) bool { return other&^s == 0 }

// isNarrowerThan is the kubelet's order: fewer zones first, then the lower mask. The empty set comes last.
func (s ZoneSet) isNarrowerThan(other ZoneSet) bool {
	return s != 0 && (other == 0 || s.Count() < other.Count() || s.Count() == other.Count() && s < other)
}

// eachSubset yields chosen plus each subset of a size, the lower mask first. It returns false if yield did.
func (s ZoneSet) eachSubset(size int, chosen ZoneSet, yield func(ZoneSet) bool) bool {
	if size == 0 {
		return yield(chosen)
	}
	var below ZoneSet
	for highest := range s.All() {
		if below.Count() >= size-1 && !below.eachSubset(size-1, chosen|ZonesOf(highest), yield) {
			return false
		}
		below |= ZonesOf(highest)
	}
	return true
}

// PerZone is an amount for each zone, indexed by id.
type PerZone [MaxZones]int64

func (p *PerZone) sum(zones ZoneSet) (total int64) {
	for id := range zones.All() {
		total += p[id]
	}
	return total
}
