package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// maxCPUsPerZone is the most that a kernel can be built for. It bounds the work that a damaged object can cause.
const maxCPUsPerZone = 8192

// Kubelet returns the node as far as the API shows it. An object has counts and no ids, so the CPUs are made up, and
// one tenant without a name holds all that is taken.
func (m Member) Kubelet() *admission.Node {
	n := &admission.Node{Distances: map[int]*admission.PerZone{}, Memory: map[corev1.ResourceName]*admission.PerZone{}}
	if m.Node != nil {
		n.Allocatable = node.RequestsOf(m.Node.Status.Allocatable)
	}
	for i := range m.Pods {
		if pod := &m.Pods[i]; !pod.Finished() {
			n.Tenants = append(n.Tenants, admission.Tenant{Name: pod.Name, Requests: admission.Requests(pod)})
		}
	}
	if m.Object == nil {
		n.Policy = node.Policy{Topology: node.TopologyNone, Scope: node.ContainerScope}
		return n
	}
	b := builder{Node: n, object: m.Object, taken: admission.Tenant{Devices: map[int]int64{}}}
	for _, zone := range m.Object.Zones {
		if zone.ID != node.NoZone && n.Distances[zone.ID] == nil {
			b.addZone(zone)
		}
	}
	// Other exporters name no policy of these two managers, and publish nothing allocatable for one that is off.
	n.Policy, n.Tenants = m.Object.Policy, append(n.Tenants, b.taken)
	n.PinsCPUs = n.Policy.CPU != node.CPUNone && slices.ContainsFunc(n.CPUs, func(cpu admission.CPU) bool { return !cpu.Reserved })
	n.PinsMemory = n.Policy.Memory != node.MemoryNone && n.Memory[corev1.ResourceMemory] != nil
	return n
}

type builder struct {
	*admission.Node
	object *Object
	taken  admission.Tenant
}

func (b *builder) addZone(zone Zone) {
	b.Distances[zone.ID] = new(admission.PerZone)
	for _, cost := range zone.costs {
		b.Distances[zone.ID][cost.Zone] = cost.Distance
	}
	for _, r := range zone.Resources {
		r.Available = max(r.Available, 0)
		r.Allocatable = max(r.Allocatable, r.Available)
		r.Capacity = max(r.Capacity, r.Allocatable)
		switch used := r.Allocatable - r.Available; {
		case r.Name == corev1.ResourceCPU:
			b.addCPUs(zone.ID, r)
		case node.IsMemory(r.Name):
			if b.AddMemory(r.Name, zone.ID, r.Allocatable); used > 0 {
				b.taken.Memory = append(b.taken.Memory, node.MemoryBlock{Resource: r.Name, Bytes: used, Zones: []int{zone.ID}})
			}
		case node.IsExtended(r.Name):
			b.taken.Devices[len(b.Devices)], b.Zones = used, b.Zones|admission.ZonesOf(zone.ID)
			b.Devices = append(b.Devices, admission.DevicePool{Resource: r.Name, Zones: admission.ZonesOf(zone.ID), Total: r.Capacity, Healthy: r.Allocatable})
		}
	}
	if zone.memoryGroup.Count() > 1 {
		// The amounts are charged already. A block of no size only ties the zones together.
		b.taken.Memory = append(b.taken.Memory, node.MemoryBlock{Resource: corev1.ResourceMemory, Zones: zone.memoryGroup.IDs()})
	}
}

// addCPUs makes up a zone's CPUs: first the reserved ones, then the taken ones, then the free ones.
func (b *builder) addCPUs(zone int, r accounting.Resource) {
	first, count, threads := len(b.CPUs), min(r.Capacity, maxCPUsPerZone), max(1, b.object.ThreadsPerCore)
	for i := range int(count) {
		fromEnd := count - int64(i)
		b.CPUs = append(b.CPUs, admission.CPU{ID: first + i, Core: first + i/threads*threads, Socket: zone, Zone: zone, Reserved: fromEnd > r.Allocatable})
		if b.Zones |= admission.ZonesOf(zone); fromEnd > r.Available {
			b.taken.CPUs = append(b.taken.CPUs, first+i)
		}
	}
}
