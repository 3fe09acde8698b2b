package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// cpuHints counts reserved CPUs towards a zone's size, as the CPU manager does. It also overlooks full-pcpus-only.
func (s *supply) cpuHints(count int64) hints {
	withCPUs := s.cpusPerZone.Zones()
	tiedTo := s.zonesOfCPUs(s.reusableCPUs)
	return hints{
		resource: corev1.ResourceCPU,
		zones:    withCPUs,
		open:     withCPUs,
		tiedTo:   tiedTo,
		hadRoom:  func(zones node.ZoneSet) bool { return s.cpusPerZone.Sum(zones) >= count },
		hasRoom:  func(zones node.ZoneSet) bool { return zones.Includes(tiedTo) && s.cpusOn(zones) >= count },
	}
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
	count := int(wanted.Count / node.MilliPerCPU)
	aligned := a.candidatesOn(zones)
	taken := a.pack(aligned, min(count, len(aligned)))
	if len(taken) < count {
		taken = append(taken, a.pack(a.candidatesOn(^zones), count-len(taken))...)
	}
	a.free.TakeCPUs(taken)
	a.reusableCPUs = slices.DeleteFunc(a.reusableCPUs, func(i int) bool { return slices.Contains(taken, i) })
	if a.isInit(container) {
		a.reusableCPUs = append(a.reusableCPUs, taken...)
	}
	placement.CPUZones = a.zonesOfCPUs(taken)
	for _, i := range taken {
		placement.CPUs = append(placement.CPUs, int(a.CPUs[i].ID))
	}
	slices.Sort(placement.CPUs)
	return nil
}

// candidatesOn returns the indexes of the free and the reusable CPUs on some zones.
func (s *supply) candidatesOn(zones node.ZoneSet) []int {
	indexes := make([]int, 0, s.cpusOn(zones&s.zones))
	for i, cpu := range s.CPUs {
		if zones.Has(int(cpu.Zone)) && (s.free.IsFree[i] || slices.Contains(s.reusableCPUs, i)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// checkWholeCores applies full-pcpus-only. The kubelet counts over the whole node here, and without reusable CPUs.
func (a *attempt) checkWholeCores(wanted node.Request) *Rejection {
	if !a.Policy.FullPCPUsOnly() {
		return nil
	}
	if wanted.Count%(a.cpuStep*node.MilliPerCPU) != 0 {
		detail := fmt.Sprintf("%s gives whole cores only, so the CPUs must be a multiple of %d", node.FullPCPUsOnlyOption, a.cpuStep)
		return &Rejection{Reason: SMTAlignmentError, Detail: detail, Wanted: []node.Request{wanted}}
	}
	if free := a.free.UsableCPUs.Sum(a.zones) * node.MilliPerCPU; free < wanted.Count {
		const detail = "too few whole cores are free on the node; those of a reserved CPU, and those of the pod's own init containers, do not count"
		return rejectOnNode(SMTAlignmentError, detail, wanted, free)
	}
	return nil
}
