package node

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Resources is a set of CPUs, memory and devices.
type Resources struct {
	CPUs    []int         `json:"cpus,omitempty"`
	Memory  []MemoryBlock `json:"memory,omitempty"`
	Devices Devices       `json:"devices,omitempty"`
}

// MemoryBlock is an amount of memory or hugepages. For a block on several zones, the kubelet tells only the total.
type MemoryBlock struct {
	Resource corev1.ResourceName `json:"resource"`
	Bytes    int64               `json:"bytes"`
	Zones    []int               `json:"zones"`
}

// NoZone is the zone of a device without topology. It differs from -1, which some plugins report by mistake.
const NoZone = math.MinInt32

// ContainerResources is what one container holds.
type ContainerResources struct {
	Name string `json:"name"`
	Resources
}

// PodResources is what one pod holds.
type PodResources struct {
	Name       PodName              `json:"name"`
	Containers []ContainerResources `json:"containers,omitempty"`
	// Shared is the pod-level allocation of kubelet 1.36 and later. It includes the containers' shares.
	Shared Resources `json:"shared,omitzero"`
	// Claims are the pod's DRA devices, which count in no zone's numbers. A snapshot stores them as DRADevice.Holders
	// instead.
	Claims []DRAClaim `json:"-"`
}

// Kinds counts which of CPUs, memory and devices the set has.
func (r Resources) Kinds() int {
	return min(len(r.CPUs), 1) + min(len(r.Memory), 1) + min(len(r.Devices), 1)
}

// Empty tells whether the set holds nothing.
func (r Resources) Empty() bool { return r.Kinds() == 0 }

// Pinned tells whether the set holds a CPU, or memory or a device on a zone.
func (r Resources) Pinned() bool {
	return len(r.CPUs) > 0 ||
		slices.ContainsFunc(r.Memory, func(b MemoryBlock) bool { return len(b.Zones) > 0 }) ||
		slices.ContainsFunc(r.Devices, func(pool DevicePool) bool { return slices.Max(pool.Zones) >= 0 })
}

// OrElse fills in from the fallback the CPUs, the memory or the devices, whichever the set has none of.
func (r Resources) OrElse(fallback Resources) Resources {
	if len(r.CPUs) == 0 {
		r.CPUs = fallback.CPUs
	}
	if len(r.Memory) == 0 {
		r.Memory = fallback.Memory
	}
	if len(r.Devices) == 0 {
		r.Devices = fallback.Devices
	}
	return r
}

// Sort puts the set in a fixed order, since the kubelet's order changes from one reply to the next.
func (r Resources) Sort() {
	slices.Sort(r.CPUs)
	for _, block := range r.Memory {
		slices.Sort(block.Zones)
	}
	slices.SortFunc(r.Memory, func(a, b MemoryBlock) int {
		return cmp.Or(slices.Compare(a.Zones, b.Zones), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Bytes, b.Bytes))
	})
}

// IndexOfContainer searches containers that are in order of name. If none has the name, it returns where that belongs.
func IndexOfContainer(sorted []ContainerResources, name string) (int, bool) {
	return sort.Find(len(sorted), func(i int) int { return strings.Compare(name, sorted[i].Name) })
}

// HeldBy returns what the container of a name holds, among containers that are in order of name.
func HeldBy(sorted []ContainerResources, name string) Resources {
	if i, found := IndexOfContainer(sorted, name); found {
		return sorted[i].Resources
	}
	return Resources{}
}

// Holds tells whether the pod holds anything.
func (p *PodResources) Holds() bool {
	return !p.Shared.Empty() || slices.ContainsFunc(p.Containers, func(c ContainerResources) bool { return !c.Empty() })
}

// ZoneDevice is a device name on a zone.
type ZoneDevice struct {
	Zone     int                 `json:"zone"`
	Resource corev1.ResourceName `json:"resource"`
}
