package node

import (
	"iter"
	"math/bits"
	"slices"
)

// MaxZones is the width of the bit masks in which both the kubelet and the scheduler keep zones.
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
func (s ZoneSet) Has(id int) bool { return s>>uint(id)&1 == 1 }

// Includes tells whether every zone of the other set is in this one.
func (s ZoneSet) Includes(other ZoneSet) bool { return other&^s == 0 }

// Lowest returns the lowest id of a set that is not empty.
func (s ZoneSet) Lowest() int { return bits.TrailingZeros64(uint64(s)) }

// End returns one more than the highest id.
func (s ZoneSet) End() int { return bits.Len64(uint64(s)) }

// All yields the ids in ascending order.
func (s ZoneSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0; rest &= rest - 1 {
			if !yield(rest.Lowest()) {
				return
			}
		}
	}
}

// IDs returns the ids in ascending order.
func (s ZoneSet) IDs() []int { return slices.Collect(s.All()) }

// PerZone is an amount for each zone, indexed by id.
type PerZone []int64

// Sum adds up the amounts of some zones.
func (p PerZone) Sum(zones ZoneSet) (total int64) {
	for id := range zones.All() {
		total += p[id]
	}
	return total
}

// Zones returns those with an amount above zero.
func (p PerZone) Zones() (zones ZoneSet) {
	for id, amount := range p {
		if amount > 0 {
			zones |= ZonesOf(id)
		}
	}
	return zones
}
