package admission

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Size is a Guaranteed pod of one container, with whole CPUs, that fits on one zone.
type Size struct {
	Zone              int
	CPUs, MemoryBytes int64
}

// LargestPod returns the pod with the most CPUs, and then the most memory, that one zone and the Node's allocatable
// have room for. It returns nil if not even one CPU fits.
func (n *Node) LargestPod() (largest *Size) {
	v := n.vacancy(nil)
	unrequested := func(name corev1.ResourceName) int64 {
		if free, isKnown := lookUp(v.unrequested, name); isKnown {
			return free
		}
		return math.MaxInt64
	}
	if unrequested(corev1.ResourcePods) < 1 {
		return nil
	}
	cpus, coreSize := v.cpusOnUsableCores(), n.coreSize()
	for zone := range n.Zones.All() {
		size := Size{
			Zone:        zone,
			CPUs:        min(cpus[zone], unrequested(corev1.ResourceCPU)/MilliPerCPU) / coreSize * coreSize,
			MemoryBytes: min(v.memoryAlone(zone), unrequested(corev1.ResourceMemory)),
		}
		if size.CPUs > 0 && size.MemoryBytes > 0 && (largest == nil || size.exceeds(*largest)) {
			largest = &size
		}
	}
	return largest
}

func (s Size) exceeds(other Size) bool {
	return cmp.Or(cmp.Compare(s.CPUs, other.CPUs), cmp.Compare(s.MemoryBytes, other.MemoryBytes)) > 0
}

// memoryAlone returns the memory that a zone can give without any other.
func (v *vacancy) memoryAlone(zone int) int64 {
	if v.groups[zone].Count() > 1 {
		return 0
	}
	return sumOf(v.memory, corev1.ResourceMemory, ZonesOf(zone))
}

// Stranded is a number of CPUs or devices that are free, and yet of no use to a Guaranteed pod that stays on one zone.
type Stranded struct {
	Zone     int
	Resource corev1.ResourceName
	Count    int64
}

// Stranded has an entry for the CPUs and for each kind of device on each zone.
//
// A CPU is stranded if its zone has no memory to give, or under full-pcpus-only if it is no part of a free core.
// A device is stranded if none of its zones has both a CPU and memory to give.
func (n *Node) Stranded() (stranded []Stranded) {
	v := n.vacancy(nil)
	usable, coreSize := v.cpusOnUsableCores(), n.coreSize()
	var alive ZoneSet
	for zone := range n.Zones.All() {
		if usable[zone] = usable[zone] / coreSize * coreSize; usable[zone] > 0 && v.memoryAlone(zone) > 0 {
			alive |= ZonesOf(zone)
		} else {
			usable[zone] = 0
		}
	}
	for zone := range n.Zones.All() {
		counts := map[corev1.ResourceName]int64{}
		if slices.ContainsFunc(n.CPUs, func(cpu CPU) bool { return cpu.Zone == zone }) {
			counts[corev1.ResourceCPU] = v.freeOn(ZonesOf(zone), corev1.ResourceCPU)/MilliPerCPU - usable[zone]
		}
		for i, pool := range n.Devices {
			if pool.Zones.Has(zone) && pool.Zones&alive == 0 {
				counts[pool.Resource] += v.devices[i]
			} else if pool.Zones.Has(zone) {
				counts[pool.Resource] += 0
			}
		}
		for _, count := range inOrder(counts) {
			stranded = append(stranded, Stranded{zone, count.Name, count.Count})
		}
	}
	return stranded
}
