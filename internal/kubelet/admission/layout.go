package admission

import (
	"cmp"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// layout is how a machine's CPUs are grouped.
type layout struct {
	cpusPerZone node.PerZone
	// socketZones has the zones of each socket.
	socketZones []node.ZoneSet
	// outer and inner are the sockets and the zones, in the order in which the CPU manager takes them whole. The outer
	// level is the one with fewer parts, such as the sockets where each has several zones.
	outer, inner, caches, cores level
	// zoneOrder and socketOrder are the levels by which the CPU manager ranks a zone or a socket.
	zoneOrder, socketOrder []level
	// cpuStep is the number that a request of whole CPUs must be a multiple of.
	cpuStep int64
}

// level is one kind of part of a machine, such as its zones or its cores.
type level struct {
	// partOf returns the number of the part that a CPU is in, given the CPU's index. sizes counts the CPUs of each part.
	partOf func(cpu int) int32
	sizes  []int32
}

func layoutOf(inventory *node.Inventory) layout {
	cpus := inventory.CPUs
	zones := newLevel(len(cpus), func(i int) int32 { return cpus[i].Zone })
	sockets := newLevel(len(cpus), func(i int) int32 { return cpus[i].Socket })
	l := layout{
		cpusPerZone: inventory.NewPerZone(),
		socketZones: make([]node.ZoneSet, len(sockets.sizes)),
		caches:      newLevel(len(cpus), func(i int) int32 { return cpus[i].Cache }),
		cores:       newLevel(len(cpus), func(i int) int32 { return cpus[i].Core }),
		cpuStep:     1,
	}
	for _, cpu := range cpus {
		l.cpusPerZone[cpu.Zone]++
		l.socketZones[cpu.Socket] |= node.ZonesOf(int(cpu.Zone))
	}
	if len(sockets.sizes) < l.cpusPerZone.Zones().Count() {
		l.outer, l.inner = sockets, zones
		l.socketOrder, l.zoneOrder = []level{sockets}, []level{sockets, zones}
	} else {
		l.outer, l.inner = zones, sockets
		l.zoneOrder, l.socketOrder = []level{zones}, []level{zones, sockets}
	}
	if inventory.PinsCPUs && inventory.Policy.FullPCPUsOnly() {
		l.cpuStep = int64(inventory.ThreadsPerCore())
	}
	return l
}

func newLevel(cpus int, partOf func(cpu int) int32) level {
	l := level{partOf: partOf}
	for i := range cpus {
		for int(partOf(i)) >= len(l.sizes) {
			l.sizes = append(l.sizes, 0)
		}
		l.sizes[partOf(i)]++
	}
	return l
}

// tally counts how many of some CPUs each part has.
func (l level) tally(cpus []int) []int32 {
	counts := make([]int32, len(l.sizes))
	for _, i := range cpus {
		counts[l.partOf(i)]++
	}
	return counts
}

// socketsOf returns how many sockets some zones are on, and all zones of those sockets.
func (l *layout) socketsOf(zones node.ZoneSet) (count int, all node.ZoneSet) {
	for _, own := range l.socketZones {
		if own&zones != 0 {
			count++
			all |= own
		}
	}
	return count, all
}

// sortFullestFirst orders CPUs by each level in turn, the part with the fewest of them first, and then by id.
func (n *Node) sortFullestFirst(cpus []int, levels []level) {
	counts := make([][]int32, len(levels))
	for i, l := range levels {
		counts[i] = l.tally(cpus)
	}
	slices.SortFunc(cpus, func(a, b int) int {
		for i, l := range levels {
			if partA, partB := l.partOf(a), l.partOf(b); partA != partB {
				return cmp.Or(cmp.Compare(counts[i][partA], counts[i][partB]), cmp.Compare(partA, partB))
			}
		}
		return cmp.Compare(n.CPUs[a].ID, n.CPUs[b].ID)
	})
}
