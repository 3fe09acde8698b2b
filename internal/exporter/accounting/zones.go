package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Zone is one NUMA zone. One that only fills a gap in the ids has no resources.
type Zone struct {
	Resources []Resource
	// MemoryGroup lists the zones that a memory block spans with this one. They refuse single-zone memory.
	MemoryGroup []int
	// UnusableCPUs counts the allocatable CPUs that the kubelet will never hand out.
	UnusableCPUs int64
}

// Resource is counted in CPUs, bytes or devices. 0 ≤ Available ≤ Allocatable ≤ Capacity.
type Resource struct {
	Name        corev1.ResourceName `json:"name"`
	Capacity    int64               `json:"capacity"`
	Allocatable int64               `json:"allocatable"`
	Available   int64               `json:"available"`
}

// sumUp returns what one zone of the inventory has, and has left.
func (r *Report) sumUp(s *ledger.Statement, real node.Zone) Zone {
	var zone Zone
	cpus := Resource{Name: corev1.ResourceCPU, Available: r.vacancy.UsableCPUs[real.ID]}
	for _, cpu := range r.Inventory.CPUs {
		if int(cpu.Zone) != real.ID {
			continue
		}
		cpus.Capacity++
		if !cpu.Reserved {
			cpus.Allocatable++
		}
		if !cpu.Reserved && cpu.Unusable {
			zone.UnusableCPUs++
		}
	}
	zone.Resources = []Resource{cpus, r.memoryOn(real.ID, corev1.ResourceMemory, real.MemoryBytes)}
	for _, pool := range real.HugePages {
		name := corev1.ResourceHugePagesPrefix + resource.NewQuantity(pool.PageBytes, resource.BinarySI).String()
		zone.Resources = append(zone.Resources, r.memoryOn(real.ID, corev1.ResourceName(name), pool.PageBytes*pool.Count))
	}
	zone.Resources = append(zone.Resources, r.devicesOn(real.ID, s)...)
	slices.SortFunc(zone.Resources, func(a, b Resource) int { return node.CompareResources(a.Name, b.Name) })
	if group := r.vacancy.Groups[real.ID]; group.Count() > 1 {
		zone.MemoryGroup = group.IDs()
	}
	return zone
}

func (r *Report) memoryOn(zone int, name corev1.ResourceName, capacity int64) Resource {
	// A manager that is off pins nothing, so all that the zone has stays available.
	if !r.Inventory.PinsMemory {
		return Resource{name, capacity, capacity, capacity}
	}
	stock := r.Inventory.MemoryStockOf(name)
	if stock < 0 {
		return Resource{Name: name, Capacity: capacity}
	}
	// The kubelet counts hugepages at its start only, so the pool may have shrunk since.
	counted := r.Inventory.Memory[stock].Allocatable[zone]
	allocatable := min(counted, capacity)
	held := counted - r.vacancy.Memory[stock][zone]
	return Resource{name, capacity, allocatable, max(0, allocatable-held)}
}

// devicesOn counts a device on two zones in both.
func (r *Report) devicesOn(zone int, s *ledger.Statement) []Resource {
	var resources []Resource
	entry := func(name corev1.ResourceName) *Resource {
		i := slices.IndexFunc(resources, func(r Resource) bool { return r.Name == name })
		if i < 0 {
			i = len(resources)
			resources = append(resources, Resource{Name: name})
		}
		return &resources[i]
	}
	for i, stock := range r.Inventory.Devices {
		if stock.Zones.Has(zone) {
			amounts := entry(stock.Resource)
			amounts.Capacity += stock.Total
			amounts.Allocatable += stock.Healthy
			amounts.Available += r.vacancy.Devices[i]
		}
	}
	for _, name := range s.DeviceNames {
		if name.Zone == zone {
			entry(name.Resource)
		}
	}
	// A pod may still hold devices from when their plugin reported zones.
	return slices.DeleteFunc(resources, func(r Resource) bool { return !node.IsExtended(r.Name) || slices.Contains(s.Zoneless, r.Name) })
}

// Lists tells whether the zone has an entry for a resource.
func (z Zone) Lists(name corev1.ResourceName) bool {
	return slices.ContainsFunc(z.Resources, func(r Resource) bool { return r.Name == name })
}
