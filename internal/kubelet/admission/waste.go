package admission

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Size is a Guaranteed pod of one container, with whole CPUs, that fits on one zone.
type Size struct {
	Zone              int
	CPUs, MemoryBytes int64
}

// LargestPod returns the pod with the most CPUs, and then the most memory, that one zone and the Node's allocatable
// have room for. It returns nil if not even one CPU fits.
func (n *Node) LargestPod() (largest *Size) {
	unrequested := func(name corev1.ResourceName) int64 {
		if free, isKnown := node.LookUp(n.unrequested, name); isKnown {
			return free
		}
		return math.MaxInt64
	}
	if unrequested(corev1.ResourcePods) < 1 {
		return nil
	}
	for zone := range n.zones.All() {
		size := Size{
			Zone:        zone,
			CPUs:        min(n.vacancy.UsableCPUs[zone], unrequested(corev1.ResourceCPU)/node.MilliPerCPU) / n.cpuStep * n.cpuStep,
			MemoryBytes: min(n.memoryAlone(zone), unrequested(corev1.ResourceMemory)),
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
func (n *Node) memoryAlone(zone int) int64 {
	stock := n.MemoryStockOf(corev1.ResourceMemory)
	if stock < 0 || n.vacancy.Groups[zone].Count() > 1 {
		return 0
	}
	return n.vacancy.Memory[stock][zone]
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
	usable := n.NewPerZone()
	for zone := range n.zones.All() {
		if n.memoryAlone(zone) > 0 {
			usable[zone] = n.vacancy.UsableCPUs[zone] / n.cpuStep * n.cpuStep
		}
	}
	for zone := range n.zones.All() {
		counts := map[corev1.ResourceName]int64{}
		if n.cpusPerZone[zone] > 0 {
			counts[corev1.ResourceCPU] = n.vacancy.CPUs[zone] - usable[zone]
		}
		for i, stock := range n.Devices {
			if stock.Zones.Has(zone) && stock.Zones&usable.Zones() == 0 {
				counts[stock.Resource] += n.vacancy.Devices[i]
			} else if stock.Zones.Has(zone) {
				counts[stock.Resource] += 0
			}
		}
		for _, name := range slices.SortedFunc(maps.Keys(counts), node.CompareResources) {
			stranded = append(stranded, Stranded{zone, name, counts[name]})
		}
	}
	return stranded
}
