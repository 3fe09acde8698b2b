package admission

import (
	"cmp"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// layout is how a machine's CPUs are grouped.
type layout struct {
	cpusPerZone node.PerZone
	// outer and inner are the sockets and the zones. The outer ones are those of which there are fewer.
	outer, inner, cores level
	// cpuStep is the number that a request of whole CPUs must be a multiple of.
	cpuStep int64
}

// level is one kind of part of a machine: its zones, its sockets or its cores.
type level struct {
	// partOf numbers the part of a CPU, which it takes by index. sizes counts the CPUs of each part.
	partOf func(cpu int) int32
	sizes  []int32
}

func layoutOf(inventory *node.Inventory) layout {
	cpus := inventory.CPUs
	l := layout{
		cpusPerZone: inventory.NewPerZone(),
		outer:       newLevel(len(cpus), func(i int) int32 { return cpus[i].Zone }),
		inner:       newLevel(len(cpus), func(i int) int32 { return cpus[i].Socket }),
		cores:       newLevel(len(cpus), func(i int) int32 { return cpus[i].Core }),
		cpuStep:     1,
	}
	for _, cpu := range cpus {
		l.cpusPerZone[cpu.Zone]++
	}
	if len(l.inner.sizes) < l.cpusPerZone.Zones().Count() {
		l.outer, l.inner = l.inner, l.outer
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

// picking is a choice of CPUs that is under way.
type picking struct {
	*Node
	candidates, taken []int
	needed            int
}

// pack picks CPUs as the CPU manager does. It takes whole free zones, sockets and cores for as long as the request
// fills them, then single CPUs. At each step it starts where the fewest are free.
func (n *Node) pack(candidates []int, count int) []int {
	p := picking{Node: n, candidates: candidates, needed: count}
	p.takeWhole(n.outer)
	p.takeWhole(n.inner)
	p.takeWhole(n.cores)
	p.sortFullestFirst(n.outer, n.inner, n.cores)
	return append(p.taken, p.candidates[:p.needed]...)
}

func (p *picking) takeWhole(l level) {
	if !slices.ContainsFunc(l.sizes, func(size int32) bool { return int(size) <= p.needed }) {
		return
	}
	p.sortFullestFirst(p.outer, p.inner, p.cores)
	free := l.tally(p.candidates)
	isTaken := make([]bool, len(free))
	room := int32(p.needed)
	for _, i := range p.candidates {
		if part := l.partOf(i); !isTaken[part] && free[part] == l.sizes[part] && free[part] <= room {
			isTaken[part] = true
			room -= free[part]
		}
	}
	p.take(func(i int) bool { return isTaken[l.partOf(i)] })
}

func (p *picking) take(isChosen func(cpu int) bool) {
	for _, i := range p.candidates {
		if isChosen(i) {
			p.taken = append(p.taken, i)
			p.needed--
		}
	}
	p.candidates = slices.DeleteFunc(p.candidates, isChosen)
}

// sortFullestFirst orders the candidates by each level in turn, and then by id.
func (p *picking) sortFullestFirst(levels ...level) {
	if p.needed == 0 {
		return
	}
	free := make([][]int32, len(levels))
	for i, l := range levels {
		free[i] = l.tally(p.candidates)
	}
	slices.SortFunc(p.candidates, func(a, b int) int {
		for i, l := range levels {
			if partA, partB := l.partOf(a), l.partOf(b); partA != partB {
				return cmp.Or(cmp.Compare(free[i][partA], free[i][partB]), cmp.Compare(partA, partB))
			}
		}
		return cmp.Compare(p.CPUs[a].ID, p.CPUs[b].ID)
	})
}
