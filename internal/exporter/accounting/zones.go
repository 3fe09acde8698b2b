package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// sumUp returns what one zone of the inventory has, and has left.
func sumUp(r *node.Report, s *ledger.Statement, real node.Zone) node.ZoneAmounts {
	var zone node.ZoneAmounts
	cpus := node.Amounts{Name: corev1.ResourceCPU, Available: r.Free.UsableCPUs[real.ID]}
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
	zone.Resources = []node.Amounts{cpus, memoryOn(r, real.ID, corev1.ResourceMemory, real.MemoryBytes)}
	for _, pool := range real.HugePages {
		name := corev1.ResourceHugePagesPrefix + resource.NewQuantity(pool.PageBytes, resource.BinarySI).String()
		zone.Resources = append(zone.Resources, memoryOn(r, real.ID, corev1.ResourceName(name), pool.PageBytes*pool.Count))
	}
	zone.Resources = append(zone.Resources, devicesOn(r, real.ID, s)...)
	slices.SortFunc(zone.Resources, func(a, b node.Amounts) int { return node.CompareResources(a.Name, b.Name) })
	if group := r.Free.Groups[real.ID]; group.Count() > 1 {
		zone.MemoryGroup = group.IDs()
	}
	return zone
}

func memoryOn(r *node.Report, zone int, name corev1.ResourceName, capacity int64) node.Amounts {
	// A manager that is off pins nothing, so all that the zone has stays available.
	if !r.Inventory.PinsMemory {
		return node.Amounts{Name: name, Capacity: capacity, Allocatable: capacity, Available: capacity}
	}
	kind := r.Inventory.MemoryKindOf(name)
	if kind < 0 {
		return node.Amounts{Name: name, Capacity: capacity}
	}
	// The kubelet counts hugepages at its start only, so the pool may have shrunk since.
	counted := r.Inventory.Memory[kind].Allocatable[zone]
	allocatable := min(counted, capacity)
	held := counted - r.Free.Memory[kind][zone]
	return node.Amounts{Name: name, Capacity: capacity, Allocatable: allocatable, Available: max(0, allocatable-held)}
}

// devicesOn returns the amounts of each device name on a zone. A device on two zones counts in both.
func devicesOn(r *node.Report, zone int, s *ledger.Statement) []node.Amounts {
	var resources []node.Amounts
	entry := func(name corev1.ResourceName) *node.Amounts {
		i := slices.IndexFunc(resources, func(r node.Amounts) bool { return r.Name == name })
		if i < 0 {
			i = len(resources)
			resources = append(resources, node.Amounts{Name: name})
		}
		return &resources[i]
	}
	for i, kind := range r.Inventory.Devices {
		if kind.Zones.Has(zone) {
			amounts := entry(kind.Resource)
			amounts.Capacity += kind.Total
			amounts.Allocatable += kind.Healthy
			amounts.Available += r.Free.Devices[i]
		}
	}
	for _, name := range s.DeviceNames {
		if name.Zone == zone {
			entry(name.Resource)
		}
	}
	// A pod may still hold devices from when their plugin reported zones.
	return slices.DeleteFunc(resources, func(r node.Amounts) bool {
		return !node.IsExtended(r.Name) || slices.Contains(s.Zoneless, r.Name)
	})
}
