package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// stocktaking turns the ids of a statement into the indexes and counts of an inventory.
type stocktaking struct {
	*node.Inventory
	statement *ledger.Statement
	zones     node.ZoneSet
	layout    *cpuLayout
	// isCharged is parallel to the ids of the kubelet's healthy pools. It tells which a tenant is charged for.
	isCharged [][]bool
	// stockOfPool has the stock of each of those pools.
	stockOfPool []int
	// lastPool and lastIndex are where the last device was found.
	lastPool, lastIndex int
	// unhealthy has the devices that are known only through their holders.
	unhealthy map[node.Device]bool
}

// takeStock returns an inventory with one tenant for each of the pods. That of a finished pod is empty.
func takeStock(s *ledger.Statement, layout *cpuLayout, pods []Pod) *node.Inventory {
	t := stocktaking{statement: s, layout: layout, unhealthy: map[node.Device]bool{}}
	t.Inventory = &node.Inventory{
		Policy:      s.Reading.Policy,
		Version:     s.Reading.KubeletVersion,
		Managers:    node.Managers{PinsCPUs: !s.CPUManagerOff, PinsMemory: !s.MemoryManagerOff},
		CPUs:        layout.cpus,
		KnowsCaches: layout.knowsCaches,
		Allocatable: s.Reading.NodeAllocatable,
		Tenants:     make([]node.Tenant, len(pods)),
	}
	t.addZones()
	t.addMemory()
	for _, pool := range s.Allocatable.Devices {
		stock := t.stockLike(pool)
		t.Devices[stock].Total += int64(len(pool.IDs))
		t.Devices[stock].Healthy += int64(len(pool.IDs))
		t.stockOfPool = append(t.stockOfPool, stock)
		t.isCharged = append(t.isCharged, make([]bool, len(pool.IDs)))
	}
	// The Node lists a failed plugin's devices for some seconds more. Its name must not pass for one that needs no plugin.
	for _, name := range s.DeviceNames {
		hasHealthy := slices.ContainsFunc(s.Allocatable.Devices, func(pool node.DevicePool) bool { return pool.Resource == name.Resource })
		if !hasHealthy && node.AmountOf(t.Allocatable, name.Resource) > 0 {
			t.stockLike(node.DevicePool{Resource: name.Resource, Zones: []int{node.NoZone}})
		}
	}
	for i, pod := range pods {
		if pod.Live() {
			share := node.Share{CPUs: t.cpusOf(pod), Memory: t.memoryOf(pod), Devices: t.devicesOf(pod)}
			t.Tenants[i] = node.Tenant{Name: pod.Name, Pod: asAllocated(pod), Share: share}
		}
	}
	t.addMemoryGroups()
	return t.Inventory
}

func (t *stocktaking) addZones() {
	zones := t.statement.Reading.Machine.Zones
	for _, zone := range zones {
		t.zones |= node.ZonesOf(zone.ID)
	}
	t.Distances = make([]node.PerZone, t.zones.End())
	zones = zones[:t.zones.Count()]
	for _, zone := range zones {
		t.Distances[zone.ID] = t.NewPerZone()
		for i, other := range zones {
			t.Distances[zone.ID][other.ID] = zone.Distances[i]
		}
	}
}

func (t *stocktaking) addMemory() {
	if !t.PinsMemory {
		for _, zone := range t.statement.Reading.Machine.Zones {
			t.SetMemory(corev1.ResourceMemory, zone.ID, zone.MemoryBytes)
		}
		return
	}
	for _, block := range t.statement.Allocatable.Memory {
		if len(block.Zones) == 1 {
			t.SetMemory(block.Resource, block.Zones[0], block.Bytes)
		}
	}
}

// addMemoryGroups takes the memory manager's own record of a zone's group, where a tenant's block implies another.
func (t *stocktaking) addMemoryGroups() {
	state := t.statement.Reading.State
	if !state.IsCurrent(node.MemoryFile) {
		return
	}
	t.MemoryGroups = map[int]node.ZoneSet{}
	for _, zone := range state.MemoryZones {
		group := node.ZonesOf(zone.Group...) & t.zones
		differs := func(block node.MemoryShare) bool { return block.Zones.Has(zone.Zone) && block.Zones != group }
		hasOtherBlock := func(tenant node.Tenant) bool { return slices.ContainsFunc(tenant.Memory, differs) }
		if group.Has(zone.Zone) && slices.ContainsFunc(t.Tenants, hasOtherBlock) {
			t.MemoryGroups[zone.Zone] = group
		}
	}
}

// stockLike returns the index of the stock that some devices belong in, and adds it if there is none.
func (t *stocktaking) stockLike(pool node.DevicePool) int {
	zones := node.ZonesOf(pool.Zones...) & t.zones
	isStray := zones == 0 && slices.Max(pool.Zones) != node.NoZone
	for i, stock := range t.Devices {
		if stock.Resource == pool.Resource && stock.Zones == zones && stock.IsStray == isStray {
			return i
		}
	}
	t.Devices = append(t.Devices, node.DeviceStock{Resource: pool.Resource, Zones: zones, IsStray: isStray})
	return len(t.Devices) - 1
}
