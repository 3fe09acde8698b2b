package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// inventoryBuilder turns the CPU and device ids of a statement into the indexes and counts of an inventory.
type inventoryBuilder struct {
	*node.Inventory
	statement *ledger.Statement
	zones     node.ZoneSet
	layout    *cpuLayout
	// isCharged tells, for each id in each pool of the kubelet's allocatable reply, whether some pod is charged for it.
	isCharged [][]bool
	// kindOfPool has the index in Inventory.Devices of each of those pools.
	kindOfPool []int
	// lastPool and lastIndex are where the last device was found.
	lastPool, lastIndex int
	// unhealthy has the devices that pods hold, and that the allocatable reply no longer lists.
	unhealthy map[node.Device]bool
}

// buildInventory returns an inventory with one AssignedPod for each of the pods. That of a finished pod is empty.
func buildInventory(s *ledger.Statement, layout *cpuLayout, pods []node.ReportedPod) *node.Inventory {
	b := inventoryBuilder{statement: s, layout: layout, unhealthy: map[node.Device]bool{}}
	b.Inventory = &node.Inventory{
		Policy:       s.Reading.Policy,
		Version:      s.Reading.KubeletVersion,
		Managers:     node.Managers{PinsCPUs: !s.CPUManagerOff, PinsMemory: !s.MemoryManagerOff},
		CPUs:         layout.cpus,
		KnowsCaches:  layout.knowsCaches,
		Allocatable:  s.Reading.NodeAllocatable,
		AssignedPods: make([]node.AssignedPod, len(pods)),
	}
	b.addZones()
	b.addMemory()
	for _, pool := range s.Allocatable.Devices {
		kind := b.deviceKindOf(pool)
		b.Devices[kind].Total += int64(len(pool.IDs))
		b.Devices[kind].Healthy += int64(len(pool.IDs))
		b.kindOfPool = append(b.kindOfPool, kind)
		b.isCharged = append(b.isCharged, make([]bool, len(pool.IDs)))
	}
	// After a plugin fails, the Node lists its devices for some seconds more. An empty kind keeps the name from passing
	// for a resource that needs no plugin, which the kubelet would admit.
	for _, name := range s.DeviceNames {
		hasHealthy := slices.ContainsFunc(s.Allocatable.Devices, func(pool node.DevicePool) bool { return pool.Resource == name.Resource })
		if !hasHealthy && node.AmountOf(b.Allocatable, name.Resource) > 0 {
			b.deviceKindOf(node.DevicePool{Resource: name.Resource, Zones: []int{node.NoZone}})
		}
	}
	for i, pod := range pods {
		if pod.Live() {
			share := node.Share{CPUs: b.cpusOf(pod), Memory: b.memoryOf(pod), Devices: b.devicesOf(pod)}
			b.AssignedPods[i] = node.AssignedPod{Name: pod.Name, Pod: asAllocated(pod), Share: share}
		}
	}
	b.addMemoryGroups()
	return b.Inventory
}

func (b *inventoryBuilder) addZones() {
	zones := b.statement.Reading.Machine.Zones
	for _, zone := range zones {
		b.zones |= node.ZonesOf(zone.ID)
	}
	b.Distances = make([]node.PerZone, b.zones.End())
	zones = zones[:b.zones.Count()]
	for _, zone := range zones {
		b.Distances[zone.ID] = b.NewPerZone()
		for i, other := range zones {
			b.Distances[zone.ID][other.ID] = zone.Distances[i]
		}
	}
}

func (b *inventoryBuilder) addMemory() {
	if !b.PinsMemory {
		for _, zone := range b.statement.Reading.Machine.Zones {
			b.SetMemory(corev1.ResourceMemory, zone.ID, zone.MemoryBytes)
		}
		return
	}
	for _, block := range b.statement.Allocatable.Memory {
		if len(block.Zones) == 1 {
			b.SetMemory(block.Resource, block.Zones[0], block.Bytes)
		}
	}
}

// addMemoryGroups takes a zone's group from the memory manager's state file, where some pod's block implies another.
func (b *inventoryBuilder) addMemoryGroups() {
	state := b.statement.Reading.State
	if !state.IsCurrent(node.MemoryFile) {
		return
	}
	b.MemoryGroups = map[int]node.ZoneSet{}
	for _, zone := range state.MemoryZones {
		group := node.ZonesOf(zone.Group...) & b.zones
		differs := func(block node.MemoryShare) bool { return block.Zones.Has(zone.Zone) && block.Zones != group }
		hasOtherBlock := func(assigned node.AssignedPod) bool { return slices.ContainsFunc(assigned.Memory, differs) }
		if group.Has(zone.Zone) && slices.ContainsFunc(b.AssignedPods, hasOtherBlock) {
			b.MemoryGroups[zone.Zone] = group
		}
	}
}

// deviceKindOf returns the index in Inventory.Devices that a pool's devices belong to. It adds the entry if there is
// none.
func (b *inventoryBuilder) deviceKindOf(pool node.DevicePool) int {
	zones := node.ZonesOf(pool.Zones...) & b.zones
	isStray := zones == 0 && slices.Max(pool.Zones) != node.NoZone
	for i, kind := range b.Devices {
		if kind.Resource == pool.Resource && kind.Zones == zones && kind.IsStray == isStray {
			return i
		}
	}
	b.Devices = append(b.Devices, node.DeviceKind{Resource: pool.Resource, Zones: zones, IsStray: isStray})
	return len(b.Devices) - 1
}
