package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// FromReport returns the node of a report. The operator's exclusions do not apply, since the kubelet knows nothing of them.
func FromReport(report *accounting.Report) *Node {
	reading := report.Reading
	n := &Node{
		Policy: reading.Policy, PinsCPUs: !report.CPUManagerOff, PinsMemory: !report.MemoryManagerOff, Allocatable: reading.NodeAllocatable,
		Distances: map[int]*PerZone{}, Memory: map[corev1.ResourceName]*PerZone{}, MemoryGroups: map[int]ZoneSet{},
	}
	var real ZoneSet
	for id, zone := range report.Zones {
		if !zone.IsFiller() {
			real, n.Distances[id] = real|ZonesOf(id), new(PerZone)
		}
		for _, cost := range zone.Costs {
			n.Distances[id][cost.Zone] = cost.Distance
		}
	}
	cpuIndex := n.addCPUs(report)
	n.addMemory(report, real)
	devices := newDeviceIndex(n, report.Allocatable.Devices, real)
	for _, pod := range report.Pods {
		if !pod.Live() {
			continue
		}
		tenant := Tenant{Name: pod.Name, Memory: slices.Collect(pod.Blocks())}
		if pod.Object != nil {
			tenant.Requests = Requests(pod.Object)
		}
		var held []node.Device
		for _, holding := range pod.Holdings {
			held = append(held, holding.Devices...)
			for _, id := range holding.CPUs {
				if i, isOnline := cpuIndex[id]; isOnline {
					tenant.CPUs = append(tenant.CPUs, i)
				}
			}
		}
		slices.Sort(tenant.CPUs)
		tenant.CPUs, tenant.Devices = slices.Compact(tenant.CPUs), devices.count(held)
		n.Tenants = append(n.Tenants, tenant)
	}
	return n
}

// addCPUs returns the index of each id. Where sysfs does not tell the cores, each CPU is one, and each zone a socket.
func (n *Node) addCPUs(report *accounting.Report) map[int]int {
	index := map[int]int{}
	for _, zone := range report.Reading.Machine.Zones {
		for _, id := range zone.CPUs {
			if _, isKnown := index[id]; !isKnown && report.IsZone(zone.ID) {
				index[id] = len(n.CPUs)
				n.CPUs = append(n.CPUs, CPU{ID: id, Core: id, Socket: zone.ID, Zone: zone.ID, Reserved: n.PinsCPUs})
				n.Zones |= ZonesOf(zone.ID)
			}
		}
	}
	each := func(ids []int, visit func(*CPU)) {
		for _, id := range ids {
			if i, isOnline := index[id]; isOnline {
				visit(&n.CPUs[i])
			}
		}
	}
	for _, core := range report.Reading.Machine.Cores {
		first := slices.Min(core.CPUs)
		each(core.CPUs, func(cpu *CPU) { cpu.Core, cpu.Socket = first, core.Socket })
	}
	each(report.Allocatable.CPUs, func(cpu *CPU) { cpu.Reserved = false })
	each(report.LeakedCPUs, func(cpu *CPU) { cpu.Leaked = true })
	return index
}

func (n *Node) addMemory(report *accounting.Report, real ZoneSet) {
	if !n.PinsMemory {
		for _, zone := range report.Reading.Machine.Zones {
			n.AddMemory(corev1.ResourceMemory, zone.ID, zone.MemoryBytes)
		}
		return
	}
	for _, block := range report.Allocatable.Memory {
		if len(block.Zones) == 1 && real.Has(block.Zones[0]) {
			n.AddMemory(block.Resource, block.Zones[0], block.Bytes)
		}
	}
	if state := report.Reading.State; state.IsCurrent(node.MemoryFile) {
		for _, zone := range state.MemoryZones {
			n.MemoryGroups[zone.Zone] = ZonesOf(zone.Group...)
		}
	}
}

// AddMemory sets what a zone may give of memory or of one size of hugepages.
func (n *Node) AddMemory(name corev1.ResourceName, zone int, bytes int64) {
	if bytes <= 0 || ZonesOf(zone) == 0 {
		return
	}
	if n.Memory[name] == nil {
		n.Memory[name] = new(PerZone)
	}
	n.Memory[name][zone], n.Zones = min(bytes, maxAmount), n.Zones|ZonesOf(zone)
}

// deviceIndex sorts a node's devices into pools.
type deviceIndex struct {
	node *Node
	real ZoneSet
	// healthy is sorted, so the entries of a device on several zones are neighbours.
	healthy []node.Device
	pools   map[DevicePool]int
}

func newDeviceIndex(n *Node, healthy []node.Device, real ZoneSet) *deviceIndex {
	x := &deviceIndex{node: n, real: real, healthy: healthy, pools: map[DevicePool]int{}}
	for rest := healthy; len(rest) > 0; {
		pool, entries := x.poolOf(rest)
		n.Devices[pool].Total++
		n.Devices[pool].Healthy++
		rest = rest[entries:]
	}
	return x
}

// poolOf returns the pool of the first device, and how many entries that device has.
func (x *deviceIndex) poolOf(sorted []node.Device) (pool, entries int) {
	key := DevicePool{Resource: sorted[0].Resource}
	for ; entries < len(sorted) && compareIDs(sorted[entries], sorted[0]) == 0; entries++ {
		key.Zones |= ZonesOf(sorted[entries].Zone) & x.real
	}
	pool, exists := x.pools[key]
	if !exists {
		pool, x.pools[key] = len(x.node.Devices), len(x.node.Devices)
		x.node.Devices, x.node.Zones = append(x.node.Devices, key), x.node.Zones|key.Zones
	}
	return pool, entries
}

// count returns how many healthy devices a pod holds of each pool. An unhealthy device is known only through its holder.
func (x *deviceIndex) count(held []node.Device) map[int]int64 {
	slices.SortFunc(held, node.CompareDevices)
	counts := map[int]int64{}
	for len(held) > 0 {
		if i, isHealthy := slices.BinarySearchFunc(x.healthy, held[0], compareIDs); isHealthy {
			pool, _ := x.poolOf(x.healthy[i:])
			counts[pool]++
		} else {
			pool, _ := x.poolOf(held)
			x.node.Devices[pool].Total++
		}
		for first := held[0]; len(held) > 0 && compareIDs(held[0], first) == 0; {
			held = held[1:]
		}
	}
	return counts
}

func compareIDs(a, b node.Device) int {
	a.Zone = b.Zone
	return node.CompareDevices(a, b)
}
