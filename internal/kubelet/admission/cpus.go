package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// cpuHints returns the CPU manager's hints. Like the kubelet, it counts reserved CPUs towards a zone's size, and takes
// no account of full-pcpus-only.
func (a *attempt) cpuHints(count int64) hints {
	a.noteUnknownCPUOptions()
	withCPUs := a.cpusPerZone.Zones()
	tiedTo := a.zonesOfCPUs(a.reusableCPUs)
	h := hints{
		resource: corev1.ResourceCPU,
		zones:    withCPUs,
		open:     withCPUs,
		tiedTo:   tiedTo,
		atLeast:  fewestZones(count, a.cpusPerZone),
		hadRoom:  func(zones node.ZoneSet) bool { return a.cpusPerZone.Sum(zones) >= count },
		hasRoom:  func(zones node.ZoneSet) bool { return zones.Includes(tiedTo) && a.cpusOn(zones) >= count },
	}
	if a.bySocket {
		h.isAlsoPreferred = a.isOnFewestSockets
	}
	return h
}

func (a *attempt) noteUnknownCPUOptions() {
	for _, option := range a.unknownForCPUs {
		a.cannotFollow(option)
	}
}

// isOnFewestSockets tells whether align-by-socket prefers a hint: its zones are on as few sockets as the request needs.
func (n *Node) isOnFewestSockets(zones node.ZoneSet, preferredSize int) bool {
	zonesPerSocket := n.cpusPerZone.Zones().Count() / len(n.socketZones)
	sockets, _ := n.socketsOf(zones)
	return zonesPerSocket > 0 && int64(sockets) == divideUp(int64(preferredSize), int64(zonesPerSocket))
}

func (n *Node) zonesOfCPUs(indexes []int) (zones node.ZoneSet) {
	for _, i := range indexes {
		zones |= node.ZonesOf(int(n.CPUs[i].Zone))
	}
	return zones
}

// allocateCPUs takes what it can on the given zones, and the rest anywhere.
func (a *attempt) allocateCPUs(container int, wanted node.Request, zones node.ZoneSet, placement *Placement) *Rejection {
	if rejection := a.checkWholeCores(wanted); rejection != nil {
		return rejection
	}
	if free := a.freeOn(a.zones, wanted.Name); free < wanted.Count {
		return rejectOnNode(UnexpectedAdmissionError, "the CPU manager has too few CPUs left on the whole node", wanted, free)
	}
	a.noteUnknownCPUOptions()
	chosen := zones
	if a.bySocket {
		_, zones = a.socketsOf(zones)
	}
	count := int(wanted.Count / node.MilliPerCPU)
	taken := a.pick(container, zones, min(count, int(a.cpusOn(zones))), chosen)
	taken = append(taken, a.pick(container, a.zones&^zones, count-len(taken), 0)...)
	a.free.TakeCPUs(taken)
	a.reusableCPUs = slices.DeleteFunc(a.reusableCPUs, func(i int) bool { return slices.Contains(taken, i) })
	if a.isInit(container) {
		a.reusableCPUs = append(a.reusableCPUs, taken...)
	}
	placement.CPUZones = a.zonesOfCPUs(taken)
	if a.isVerdictOnly {
		return nil
	}
	for _, i := range taken {
		placement.CPUs = append(placement.CPUs, int(a.CPUs[i].ID))
	}
	slices.Sort(placement.CPUs)
	return nil
}

// pick returns some free or reusable CPUs on the zones. chosen is the topology manager's choice.
func (a *attempt) pick(container int, zones node.ZoneSet, count int, chosen node.ZoneSet) []int {
	if count == 0 {
		return nil
	}
	matters := a.choiceOfCPUsMatters(container)
	if a.skipsZones || a.isVerdictOnly && !matters {
		return a.candidates(zones, count)
	}
	if matters && a.byCache && !a.KnowsCaches {
		a.cannotFollow("the machine's uncore caches, which are not known")
	}
	if matters && a.acrossZones && a.bySocket && a.has(distributesBySocket) {
		a.cannotFollow("how kubelets from " + distributesBySocket.since.String() + " combine " +
			node.AcrossZonesOption + " with " + node.AlignBySocketOption)
	}
	candidates := a.candidates(zones, int(a.cpusOn(zones)))
	if a.acrossZones {
		return a.distribute(candidates, count, chosen)
	}
	return a.pack(candidates, count)
}

// choiceOfCPUsMatters tells whether a later container's fate can depend on which CPUs this one gets, and not only on how many.
func (a *attempt) choiceOfCPUsMatters(container int) bool {
	countsAreEnough := a.policy == node.SingleNUMANode && len(a.reusableCPUs) == 0 && !a.isInit(container) && !a.wholeCores
	return !countsAreEnough && a.isWantedAfter(container, corev1.ResourceCPU)
}

// candidates returns the indexes of the first free or reusable CPUs on some zones.
func (s *supply) candidates(zones node.ZoneSet, count int) []int {
	indexes := make([]int, 0, count)
	for i := 0; len(indexes) < count; i++ {
		if zones.Has(int(s.CPUs[i].Zone)) && (s.free.IsFree[i] || slices.Contains(s.reusableCPUs, i)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// checkWholeCores applies full-pcpus-only. The kubelet counts over the whole node here, and without reusable CPUs.
func (a *attempt) checkWholeCores(wanted node.Request) *Rejection {
	if !a.wholeCores {
		return nil
	}
	if wanted.Count%(a.cpuStep*node.MilliPerCPU) != 0 {
		detail := fmt.Sprintf("%s gives whole cores only, so the CPUs must be a multiple of %d", node.FullPCPUsOnlyOption, a.cpuStep)
		return &Rejection{Reason: SMTAlignmentError, Detail: detail, Wanted: []node.Request{wanted}}
	}
	if free := a.free.UsableCPUs.Sum(a.zones) * node.MilliPerCPU; free < wanted.Count {
		const detail = "too few whole cores are free on the node; " +
			"those of a reserved CPU, and those of the pod's own init containers, do not count"
		return rejectOnNode(SMTAlignmentError, detail, wanted, free)
	}
	return nil
}
