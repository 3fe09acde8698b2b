package nrt

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// maxCPUs is the most that a kernel can be built for. It bounds the work that a damaged object can cause.
const maxCPUs = 8192

// guessFromCounts is for an object without the inventory attribute, such as another exporter's. It makes up CPUs, memory
// and devices, and one pod that holds all that is taken, so that the inventory has the zones' amounts.
func guessFromCounts(inventory *node.Inventory, all []Zone, threadsPerCore int) *node.Inventory {
	g := guess{Inventory: inventory, threadsPerCore: threadsPerCore}
	var zones node.ZoneSet
	for _, zone := range all {
		if g.IsZone(zone.ID) && !zones.Has(zone.ID) {
			zones |= node.ZonesOf(zone.ID)
			g.addZone(zone)
		}
	}
	g.SetCPUs(g.cpus)
	for _, zone := range all {
		// The amounts are charged already. A block of no size only ties the zones together.
		if zone.memoryGroup.Count() > 1 && len(g.Memory) > 0 {
			g.taken.Memory = append(g.taken.Memory, node.MemoryShare{Zones: zone.memoryGroup})
		}
	}
	// Other exporters name no policy of these two managers, and publish nothing allocatable for one that is off.
	g.PinsCPUs = g.Policy.CPU != node.CPUNone && slices.ContainsFunc(g.CPUs, func(cpu node.CPU) bool { return !cpu.Reserved })
	g.PinsMemory = g.Policy.Memory != node.MemoryNone && g.MemoryKindOf(corev1.ResourceMemory) >= 0
	g.AssignedPods = []node.AssignedPod{{Share: g.taken}}
	return g.Inventory
}

type guess struct {
	*node.Inventory
	threadsPerCore int
	cpus           []node.CPU
	taken          node.Share
}

func (g *guess) addZone(zone Zone) {
	on := node.ZonesOf(zone.ID)
	for _, r := range zone.Resources {
		r.Available = max(r.Available, 0)
		r.Allocatable = max(r.Allocatable, r.Available)
		r.Capacity = max(r.Capacity, r.Allocatable)
		used := r.Allocatable - r.Available
		switch {
		case r.Name == corev1.ResourceCPU:
			g.addCPUs(int32(zone.ID), r)
		case node.IsMemory(r.Name):
			g.SetMemory(r.Name, zone.ID, r.Allocatable)
			if used > 0 {
				g.taken.Memory = append(g.taken.Memory, node.MemoryShare{Kind: g.MemoryKindOf(r.Name), Zones: on, Bytes: used})
			}
		case node.IsExtended(r.Name):
			g.taken.Devices = append(g.taken.Devices, node.DeviceShare{Kind: len(g.Devices), Held: used, Taken: used})
			g.Devices = append(g.Devices, node.DeviceKind{Resource: r.Name, Zones: on, Total: r.Capacity, Healthy: r.Allocatable})
		}
	}
}

// addCPUs makes up a zone's CPUs: first the reserved ones, then the taken ones, then the free ones.
func (g *guess) addCPUs(zone int32, r node.Amounts) {
	first := len(g.cpus)
	count := int(min(r.Capacity, int64(maxCPUs-first)))
	for i := range count {
		fromEnd := int64(count - i)
		core := first + i - i%g.threadsPerCore
		g.cpus = append(g.cpus, node.CPU{
			ID: int32(first + i), Core: int32(core), Socket: zone, Zone: zone, Reserved: fromEnd > r.Allocatable,
		})
		if fromEnd > r.Available {
			g.taken.CPUs = append(g.taken.CPUs, first+i)
		}
	}
}
