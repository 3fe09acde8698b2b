package advice

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Size is a Guaranteed pod of one container, with whole CPUs, that fits on one zone.
type Size struct {
	Zone              int
	CPUs, MemoryBytes int64
}

// LargestPod returns the pod with the most CPUs, and then the most memory, that one zone and the Node's allocatable
// have room for. It returns nil if not even one CPU fits.
func LargestPod(n *admission.Node) (largest *Size) {
	unrequested := func(name corev1.ResourceName) int64 {
		if free, isKnown := n.Unrequested(name); isKnown {
			return free
		}
		return math.MaxInt64
	}
	if unrequested(corev1.ResourcePods) < 1 {
		return nil
	}
	for zone := range n.Zones().All() {
		size := Size{
			Zone:        zone,
			CPUs:        min(n.Available().UsableCPUs[zone], unrequested(corev1.ResourceCPU)/node.MilliPerCPU) / n.CPUStep() * n.CPUStep(),
			MemoryBytes: min(memoryAlone(n, zone), unrequested(corev1.ResourceMemory)),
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
func memoryAlone(n *admission.Node, zone int) int64 {
	kind := n.MemoryKindOf(corev1.ResourceMemory)
	if kind < 0 || n.Available().Groups[zone].Count() > 1 {
		return 0
	}
	return n.Available().Memory[kind][zone]
}

// Stranded is a number of CPUs or devices that are free, and yet of no use to a Guaranteed pod that stays on one zone.
type Stranded struct {
	Zone     int
	Resource corev1.ResourceName
	Count    int64
}

// FindStranded returns an entry for the CPUs and for each kind of device on each zone.
//
// A CPU is stranded if its zone has no memory to give, or under full-pcpus-only if it is no part of a free core.
// A device is stranded if none of its zones has both a CPU and memory to give.
func FindStranded(n *admission.Node) (stranded []Stranded) {
	usable := n.NewPerZone()
	for zone := range n.Zones().All() {
		if memoryAlone(n, zone) > 0 {
			usable[zone] = n.Available().UsableCPUs[zone] / n.CPUStep() * n.CPUStep()
		}
	}
	for zone := range n.Zones().All() {
		counts := map[corev1.ResourceName]int64{}
		if slices.ContainsFunc(n.CPUs, func(cpu node.CPU) bool { return int(cpu.Zone) == zone }) {
			counts[corev1.ResourceCPU] = n.Available().CPUs[zone] - usable[zone]
		}
		for i, kind := range n.Devices {
			if kind.Zones.Has(zone) && kind.Zones&usable.Zones() == 0 {
				counts[kind.Resource] += n.Available().Devices[i]
			} else if kind.Zones.Has(zone) {
				counts[kind.Resource] += 0
			}
		}
		for _, name := range slices.SortedFunc(maps.Keys(counts), node.CompareResources) {
			stranded = append(stranded, Stranded{zone, name, counts[name]})
		}
	}
	return stranded
}
