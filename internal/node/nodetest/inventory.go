package nodetest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Inventory returns a node with zones of one socket, with cores of two CPUs, 8Gi, 1Gi of hugepages and two NICs. CPU 0 is reserved.
func Inventory(zones, cpusPerZone int, policy node.TopologyPolicy, scope node.Scope) *node.Inventory {
	inv := &node.Inventory{
		Policy:    node.Policy{Topology: policy, Scope: scope},
		Version:   34,
		Managers:  node.Managers{PinsCPUs: true, PinsMemory: true},
		Distances: make([]node.PerZone, zones),
	}
	for zone := range zones {
		inv.Distances[zone] = inv.NewPerZone()
		for range cpusPerZone {
			id := int32(len(inv.CPUs))
			inv.CPUs = append(inv.CPUs, node.CPU{ID: id, Core: id &^ 1, Socket: int32(zone), Zone: int32(zone), Reserved: id == 0})
		}
		inv.SetMemory(corev1.ResourceMemory, zone, 8*Gi)
		inv.SetMemory("hugepages-2Mi", zone, Gi)
		inv.Devices = append(inv.Devices, DevicesOn(NIC, 2, zone))
	}
	allocatable := fmt.Sprintf("cpu=%d memory=%dGi hugepages-2Mi=%dGi nic=%d pods=250", len(inv.CPUs)-1, 8*zones, zones, 2*zones)
	inv.Allocatable = node.RequestsOf(ResourceList(allocatable))
	inv.SetCPUs(inv.CPUs)
	return inv
}

// DevicesOn returns healthy devices that are close to some zones.
func DevicesOn(name corev1.ResourceName, count int64, zones ...int) node.DeviceKind {
	return node.DeviceKind{Resource: name, Zones: node.ZonesOf(zones...), Total: count, Healthy: count}
}

// WithCPUOptions turns on some options of the CPU manager, and no others. It modifies the inventory.
func WithCPUOptions(inv *node.Inventory, options ...string) *node.Inventory {
	inv.Policy.CPUOptions = map[string]string{}
	for _, option := range options {
		inv.Policy.CPUOptions[option] = "true"
	}
	inv.SetCPUs(inv.CPUs)
	return inv
}

// WithSockets puts the zones on sockets in pairs, gives each two cores an uncore cache, and turns the memory manager off.
// It modifies the inventory.
func WithSockets(inv *node.Inventory) *node.Inventory {
	inv.PinsMemory, inv.KnowsCaches = false, true
	for i, cpu := range inv.CPUs {
		inv.CPUs[i].Socket, inv.CPUs[i].Cache = cpu.Zone/2, cpu.ID/4
	}
	inv.SetCPUs(inv.CPUs)
	return inv
}

// RandomInventory returns an empty node with any policy, scope, options and version.
func RandomInventory(random Random) *node.Inventory {
	policies := []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.Restricted, node.BestEffort, node.TopologyNone}
	scopes := []node.Scope{node.ContainerScope, node.PodScope}
	options := []string{
		node.FullPCPUsOnlyOption, node.AcrossZonesOption, node.AcrossCoresOption, node.AlignBySocketOption, node.AlignByCacheOption,
	}
	inv := WithSockets(Inventory(2+2*random.IntN(2), 8, policies[random.IntN(5)], scopes[random.IntN(2)]))
	WithCPUOptions(inv, options[random.IntN(5)], options[random.IntN(5)])
	inv.PinsMemory = random.IntN(2) == 0
	inv.Version = []node.KubeletVersion{0, 30, 34, 37}[random.IntN(4)]
	return inv
}
