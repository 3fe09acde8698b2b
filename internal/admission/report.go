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
	for _, healthy := range report.Allocatable.Devices {
		pool := n.poolLike(healthy, real)
		n.Devices[pool].Total += int64(len(healthy.IDs))
		n.Devices[pool].Healthy += int64(len(healthy.IDs))
	}
	for _, pod := range report.Pods {
		if !pod.Live() {
			continue
		}
		tenant := Tenant{Name: pod.Name, Memory: slices.Collect(pod.Blocks())}
		if pod.Object != nil {
			tenant.Requests = Requests(pod.Object)
		}
		for _, holding := range pod.Holdings {
			for _, id := range holding.CPUs {
				if i, isOnline := cpuIndex[id]; isOnline {
					tenant.CPUs = append(tenant.CPUs, i)
				}
			}
		}
		slices.Sort(tenant.CPUs)
		tenant.CPUs = slices.Compact(tenant.CPUs)
		tenant.Devices = n.countHeld(pod.Devices(), report.Allocatable.Devices, real)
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

// poolLike returns the index of the pool that some devices belong in, and adds it if there is none.
func (n *Node) poolLike(devices node.DevicePool, real ZoneSet) int {
	zones := ZonesOf(devices.Zones...) & real
	for i, pool := range n.Devices {
		if pool.Resource == devices.Resource && pool.Zones == zones {
			return i
		}
	}
	n.Devices = append(n.Devices, DevicePool{Resource: devices.Resource, Zones: zones})
	n.Zones |= zones
	return len(n.Devices) - 1
}

// countHeld returns how many healthy devices a pod holds of each pool. An unhealthy device is known only through its holder.
func (n *Node) countHeld(held, healthy node.Devices, real ZoneSet) map[int]int64 {
	counts := map[int]int64{}
	for _, devices := range held {
		for _, id := range devices.IDs {
			if i, _, isHealthy := healthy.Find(devices.Resource, id); isHealthy {
				counts[n.poolLike(healthy[i], real)]++
			} else {
				pool := n.poolLike(devices, real)
				n.Devices[pool].Total++
			}
		}
	}
	return counts
}
