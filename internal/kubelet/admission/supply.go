package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// supply is what the containers of one pod can still get. An admission changes it, container by container.
//
// What a plain init container held is reusable: later containers of the same pod may have it, and nobody else.
type supply struct {
	*Node
	free *node.FreeResources
	// reusableCPUs has indexes into Inventory.CPUs. reusableDevices has a count for each of Inventory.Devices.
	reusableCPUs    []int
	reusableDevices []int64
	// reusableMemory is nil until an init container has taken some.
	reusableMemory map[memoryKey]int64
}

type memoryKey struct {
	zones    node.ZoneSet
	resource corev1.ResourceName
}

// supply returns all that the node has free.
func (n *Node) supply() supply {
	return supply{Node: n, free: n.available.Clone(), reusableDevices: make([]int64, len(n.Devices))}
}

// freeOn returns how much of a resource a container could get on some zones, in the unit of a request.
func (s *supply) freeOn(zones node.ZoneSet, name corev1.ResourceName) int64 {
	switch {
	case name == corev1.ResourceCPU:
		return s.cpusOn(zones) * node.MilliPerCPU
	case node.IsMemory(name):
		return s.memoryOn(zones, name) + s.reusableMemory[memoryKey{zones, name}]
	}
	var free int64
	for i, kind := range s.Devices {
		if kind.Resource == name && (kind.Zones&zones != 0 || zones == s.zones) {
			free += s.free.Devices[i] + s.reusableDevices[i]
		}
	}
	return free
}

func (s *supply) cpusOn(zones node.ZoneSet) int64 {
	count := s.free.CPUs.Sum(zones)
	for _, i := range s.reusableCPUs {
		if zones.Has(int(s.CPUs[i].Zone)) {
			count++
		}
	}
	return count
}

// memoryOn returns the free memory of some zones, without what an init container has left for reuse.
func (s *supply) memoryOn(zones node.ZoneSet, name corev1.ResourceName) int64 {
	if kind := s.MemoryKindOf(name); kind >= 0 {
		return s.free.Memory[kind].Sum(zones)
	}
	return 0
}

// rooms returns what each zone has of the wanted resources.
func (s *supply) rooms(wanted []node.Request) []Room {
	var rooms []Room
	for zone := range s.zones.All() {
		room := Room{Zone: zone}
		for _, request := range wanted {
			room.Free = append(room.Free, node.Request{Name: request.Name, Count: s.freeOn(node.ZonesOf(zone), request.Name)})
			if node.IsMemory(request.Name) && s.free.Groups[zone].Count() > 1 {
				room.MemoryGroup = s.free.Groups[zone]
			}
		}
		rooms = append(rooms, room)
	}
	return rooms
}
