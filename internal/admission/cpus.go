package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// cpuHints counts reserved CPUs towards a zone's size, as the CPU manager does. It also overlooks full-pcpus-only.
func (v *vacancy) cpuHints(count int64) hints {
	h := hints{resource: corev1.ResourceCPU}
	var all, free PerZone
	for i, cpu := range v.node.CPUs {
		h.zones |= ZonesOf(cpu.Zone)
		if all[cpu.Zone]++; v.cpus[i] != cpuTaken {
			free[cpu.Zone]++
		}
		if v.cpus[i] == cpuReusable {
			h.tiedTo |= ZonesOf(cpu.Zone)
		}
	}
	h.open = h.zones
	h.hadRoom = func(zones ZoneSet) bool { return all.sum(zones) >= count }
	h.hasRoom = func(zones ZoneSet) bool { return zones.includes(h.tiedTo) && free.sum(zones) >= count }
	return h
}

// allocateCPUs takes what it can on the given zones, and the rest anywhere.
func (a *attempt) allocateCPUs(role node.Role, count int64, zones ZoneSet, placement *Placement) *Rejection {
	wanted := node.Request{Name: corev1.ResourceCPU, Count: count * MilliPerCPU}
	if rejection := a.checkWholeCores(wanted); rejection != nil {
		return rejection
	}
	var inside, outside []int
	for i, cpu := range a.node.CPUs {
		if a.cpus[i] != cpuTaken && zones.Has(cpu.Zone) {
			inside = append(inside, i)
		} else if a.cpus[i] != cpuTaken {
			outside = append(outside, i)
		}
	}
	if free := int64(len(inside) + len(outside)); free < count {
		return rejectOnNode(UnexpectedAdmissionError, "the CPU manager has too few CPUs left on the whole node", wanted, free*MilliPerCPU)
	}
	taken := a.node.pack(inside, min(int(count), len(inside)))
	for _, i := range append(taken, a.node.pack(outside, int(count)-len(taken))...) {
		if a.cpus[i] = cpuTaken; role == node.Init {
			a.cpus[i] = cpuReusable
		}
		placement.CPUs, placement.CPUZones = append(placement.CPUs, a.node.CPUs[i].ID), placement.CPUZones|ZonesOf(a.node.CPUs[i].Zone)
	}
	slices.Sort(placement.CPUs)
	return nil
}

// checkWholeCores applies full-pcpus-only. The kubelet counts over the whole node here, and without reusable CPUs.
func (a *attempt) checkWholeCores(wanted node.Request) *Rejection {
	if !a.node.Policy.FullPCPUsOnly() {
		return nil
	}
	if size := a.node.coreSize(); wanted.Count/MilliPerCPU%size != 0 {
		detail := fmt.Sprintf("%s gives whole cores only, so the CPUs must be a multiple of %d", node.FullPCPUsOnlyOption, size)
		return &Rejection{Reason: SMTAlignmentError, Detail: detail, Wanted: []node.Request{wanted}}
	}
	if free := a.cpusOnUsableCores().sum(a.node.Zones) * MilliPerCPU; free < wanted.Count {
		detail := "too few whole cores are free on the node; those of a reserved CPU, and those of the pod's own init containers, do not count"
		return rejectOnNode(SMTAlignmentError, detail, wanted, free)
	}
	return nil
}

// cpusOnUsableCores counts the free CPUs. Under full-pcpus-only it leaves out the siblings of reserved ones.
func (v *vacancy) cpusOnUsableCores() *PerZone {
	isUnusable := map[int]bool{}
	for _, cpu := range v.node.CPUs {
		if cpu.Reserved && v.node.Policy.FullPCPUsOnly() {
			isUnusable[cpu.Core] = true
		}
	}
	free := new(PerZone)
	for i, cpu := range v.node.CPUs {
		if v.cpus[i] == cpuFree && !isUnusable[cpu.Core] {
			free[cpu.Zone]++
		}
	}
	return free
}

// level names the part of the machine that a CPU is in: its zone, its socket or its core.
type level func(CPU) int

// levels returns them from the largest to the smallest.
func (n *Node) levels() []level {
	zone, socket, core := func(c CPU) int { return c.Zone }, func(c CPU) int { return c.Socket }, func(c CPU) int { return c.Core }
	if len(n.tally(n.everyCPU(), socket)) < len(n.tally(n.everyCPU(), zone)) {
		return []level{socket, zone, core}
	}
	return []level{zone, socket, core}
}

func (n *Node) everyCPU() []int {
	indexes := make([]int, len(n.CPUs))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func (n *Node) tally(cpus []int, partOf level) map[int]int {
	counts := map[int]int{}
	for _, i := range cpus {
		counts[partOf(n.CPUs[i])]++
	}
	return counts
}

// pack picks CPUs as the CPU manager does. It takes whole free zones, sockets and cores for as long as the request
// fills them, then single CPUs. At each step it starts where the fewest are free.
func (n *Node) pack(free []int, count int) (taken []int) {
	if count == 0 || count == len(free) {
		return free[:count:count]
	}
	levels := n.levels()
	for _, partOf := range levels {
		n.sortFullestFirst(free, levels)
		sizes, freeIn := n.tally(n.everyCPU(), partOf), n.tally(free, partOf)
		isTaken, needed := map[int]bool{}, count-len(taken)
		free = slices.DeleteFunc(free, func(i int) bool {
			part := partOf(n.CPUs[i])
			if !isTaken[part] && freeIn[part] == sizes[part] && sizes[part] <= needed {
				isTaken[part], needed = true, needed-sizes[part]
			}
			if isTaken[part] {
				taken = append(taken, i)
			}
			return isTaken[part]
		})
	}
	n.sortFullestFirst(free, levels)
	return append(taken, free[:count-len(taken)]...)
}

func (n *Node) sortFullestFirst(free []int, levels []level) {
	type ranked struct {
		index int
		key   [6]int
	}
	ranks := make([]ranked, len(free))
	for l, partOf := range levels {
		freeIn := n.tally(free, partOf)
		for r, i := range free {
			part := partOf(n.CPUs[i])
			ranks[r].index, ranks[r].key[2*l], ranks[r].key[2*l+1] = i, freeIn[part], part
		}
	}
	slices.SortFunc(ranks, func(a, b ranked) int {
		return cmp.Or(slices.Compare(a.key[:], b.key[:]), cmp.Compare(n.CPUs[a.index].ID, n.CPUs[b.index].ID))
	})
	for r := range ranks {
		free[r] = ranks[r].index
	}
}
