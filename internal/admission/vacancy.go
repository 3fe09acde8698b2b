package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// vacancy is what a node has free. An admission changes it, container by container.
//
// What a plain init container held is reusable: later containers of the same pod may have it, and nobody else.
type vacancy struct {
	node *Node
	// cpus is parallel to Node.CPUs, and the two lists of devices to Node.Devices.
	cpus                     []cpuState
	devices, reusableDevices []int64
	memory                   map[corev1.ResourceName]*PerZone
	reusableMemory           map[memoryKey]int64
	// groups has the zones that a zone's memory is bound up with. It is empty for a zone that has given none.
	groups [MaxZones]ZoneSet
	// unrequested is what the tenants' requests leave of the Node's allocatable.
	unrequested []node.Request
}

type cpuState uint8

const (
	cpuTaken cpuState = iota
	cpuFree
	cpuReusable
)

type memoryKey struct {
	zones    ZoneSet
	resource corev1.ResourceName
}

// vacancy returns what is free once the tenants with the given indexes have ended.
func (n *Node) vacancy(ended []int) *vacancy {
	v := &vacancy{
		node: n, cpus: make([]cpuState, len(n.CPUs)), devices: make([]int64, len(n.Devices)), reusableDevices: make([]int64, len(n.Devices)),
		memory: cloneMemory(n.Memory), reusableMemory: map[memoryKey]int64{}, unrequested: slices.Clone(n.Allocatable),
	}
	for i, cpu := range n.CPUs {
		if !cpu.Reserved && !cpu.Leaked {
			v.cpus[i] = cpuFree
		}
	}
	for i, pool := range n.Devices {
		v.devices[i] = pool.Healthy
	}
	hasEnded := make([]bool, len(n.Tenants))
	for _, i := range ended {
		hasEnded[i] = true
	}
	var spanning []node.MemoryBlock
	for i := range n.Tenants {
		if !hasEnded[i] {
			spanning = v.charge(&n.Tenants[i], spanning)
		}
	}
	// The kubelet does not tell how a block on several zones is split, but it fills them in order.
	for _, block := range spanning {
		v.takeMemory(ZonesOf(block.Zones...), block.Resource, block.Bytes)
	}
	for zone, group := range n.MemoryGroups {
		if group.Has(zone) && v.groups[zone] != 0 {
			v.groups[zone] = group
		}
	}
	return v
}

// charge takes what a tenant has, except its memory on several zones, which it appends to spanning.
func (v *vacancy) charge(tenant *Tenant, spanning []node.MemoryBlock) []node.MemoryBlock {
	for _, i := range tenant.CPUs {
		v.cpus[i] = cpuTaken
	}
	for pool, count := range tenant.Devices {
		v.devices[pool] = max(0, v.devices[pool]-count)
	}
	for _, block := range tenant.Memory {
		if len(block.Zones) > 1 {
			spanning = append(spanning, block)
		} else {
			v.takeMemory(ZonesOf(block.Zones...), block.Resource, block.Bytes)
		}
	}
	for i := range v.unrequested {
		v.unrequested[i].Count -= AmountOf(tenant.Requests, v.unrequested[i].Name)
	}
	return spanning
}

func (v *vacancy) clone() *vacancy {
	c := *v
	c.cpus, c.devices, c.reusableDevices = slices.Clone(v.cpus), slices.Clone(v.devices), slices.Clone(v.reusableDevices)
	c.memory, c.reusableMemory = cloneMemory(v.memory), maps.Clone(v.reusableMemory)
	return &c
}

func cloneMemory(memory map[corev1.ResourceName]*PerZone) map[corev1.ResourceName]*PerZone {
	clone := make(map[corev1.ResourceName]*PerZone, len(memory))
	for name, amounts := range memory {
		clone[name] = new(*amounts)
	}
	return clone
}

// freeOn returns how much of a resource a container could get on some zones, in the unit of a request.
func (v *vacancy) freeOn(zones ZoneSet, name corev1.ResourceName) (free int64) {
	switch {
	case name == corev1.ResourceCPU:
		for i, cpu := range v.node.CPUs {
			if v.cpus[i] != cpuTaken && zones.Has(cpu.Zone) {
				free += MilliPerCPU
			}
		}
	case node.IsMemory(name):
		free = sumOf(v.memory, name, zones) + v.reusableMemory[memoryKey{zones, name}]
	default:
		for i, pool := range v.node.Devices {
			if pool.Resource == name && (pool.Zones&zones != 0 || pool.Zones == 0 && zones == v.node.Zones) {
				free += v.devices[i] + v.reusableDevices[i]
			}
		}
	}
	return free
}

// rooms returns what each zone has of the wanted resources.
func (v *vacancy) rooms(wanted []node.Request) []Room {
	var rooms []Room
	for zone := range v.node.Zones.All() {
		room := Room{Zone: zone}
		for _, request := range wanted {
			if v.node.hasZones(request.Name) {
				room.Free = append(room.Free, node.Request{Name: request.Name, Count: v.freeOn(ZonesOf(zone), request.Name)})
			}
			if node.IsMemory(request.Name) && v.groups[zone].Count() > 1 {
				room.MemoryGroup = v.groups[zone]
			}
		}
		if len(room.Free) > 0 {
			rooms = append(rooms, room)
		}
	}
	return rooms
}
