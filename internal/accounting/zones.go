package accounting

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// maxZones is the width of the bit masks in which both the kubelet and the scheduler keep zones.
const maxZones = 64

// openZones gives each zone its costs, and the capacities that sysfs tells.
func (r *Report) openZones() {
	machine := r.Reading.Machine
	for _, real := range machine.Zones {
		if real.ID >= maxZones {
			break
		}
		zone := Zone{Resources: []Resource{
			{Name: corev1.ResourceCPU, Capacity: int64(len(real.CPUs))},
			{Name: corev1.ResourceMemory, Capacity: real.MemoryBytes},
		}}
		for _, pool := range real.HugePages {
			name := corev1.ResourceHugePagesPrefix + resource.NewQuantity(pool.PageBytes, resource.BinarySI).String()
			zone.Resources = append(zone.Resources, Resource{Name: corev1.ResourceName(name), Capacity: pool.PageBytes * pool.Count})
		}
		// A manager that is off pins nothing, so all that the zone has stays available.
		for i := range zone.Resources {
			if amounts := &zone.Resources[i]; !r.IsManaged(amounts.Name) {
				amounts.Allocatable, amounts.Available = amounts.Capacity, amounts.Capacity
			}
		}
		for i, other := range machine.Zones {
			if other.ID < maxZones {
				zone.Costs = append(zone.Costs, Cost{other.ID, real.Distances[i]})
			}
		}
		r.Zones = append(append(r.Zones, make([]Zone, real.ID-len(r.Zones))...), zone)
	}
}

// IsZone tells whether the report has a real zone of this id.
func (r *Report) IsZone(id int) bool {
	return id >= 0 && id < len(r.Zones) && !r.Zones[id].IsFiller()
}

// resource returns nil unless the zone lists the resource.
func (r *Report) resource(zone int, name corev1.ResourceName) *Resource {
	if !r.IsZone(zone) {
		return nil
	}
	for i := range r.Zones[zone].Resources {
		if found := &r.Zones[zone].Resources[i]; found.Name == name {
			return found
		}
	}
	return nil
}

// ZoneOfCPU returns node.NoZone for a CPU that is in no zone.
func (r *Report) ZoneOfCPU(id int) int {
	if c := r.cpu(id); c != nil {
		return c.zone
	}
	return node.NoZone
}
