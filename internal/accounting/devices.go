package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// countDevices returns the device names that a plugin reports on a zone which the machine lacks.
func (r *Report) countDevices(s *ledger.Statement) (strays []node.ZoneDevice) {
	counts := map[node.ZoneDevice]*Resource{}
	countOf := func(zone int, name corev1.ResourceName) *Resource {
		pair := node.ZoneDevice{Zone: zone, Resource: name}
		if counts[pair] == nil {
			counts[pair] = &Resource{Name: name}
		}
		return counts[pair]
	}
	taken, unhealthy := r.findHeldDevices(s.Allocatable.Devices)
	for i, pool := range s.Allocatable.Devices {
		for _, zone := range pool.Zones {
			amounts := countOf(zone, pool.Resource)
			amounts.Capacity += int64(len(pool.IDs))
			amounts.Allocatable += int64(len(pool.IDs))
			amounts.Available += int64(len(pool.IDs) - len(taken[i]))
		}
	}
	for device := range unhealthy {
		countOf(device.Zone, device.Resource).Capacity++
	}
	for _, name := range s.DeviceNames {
		if r.IsZone(name.Zone) {
			countOf(name.Zone, name.Resource)
		}
	}
	for pair, amounts := range counts {
		switch {
		case pair.Zone == node.NoZone || !node.IsExtended(pair.Resource):
		case !r.IsZone(pair.Zone):
			strays = append(strays, pair)
		// A pod may still hold devices from when the plugin reported their zones.
		case !slices.Contains(s.Zoneless, pair.Resource):
			r.Zones[pair.Zone].Resources = append(r.Zones[pair.Zone].Resources, *amounts)
		}
	}
	return strays
}

// findHeldDevices returns the indexes of the ids that are taken in each healthy pool.
// An unhealthy device is known only through its holder.
func (r *Report) findHeldDevices(healthy node.Devices) (taken [][]int, unhealthy map[node.Device]bool) {
	taken = make([][]int, len(healthy))
	unhealthy = map[node.Device]bool{}
	for _, pod := range r.Pods {
		for _, held := range pod.Devices() {
			for _, id := range held.IDs {
				// A device on two zones is taken in both, whichever the holder's entry names.
				pool, index, isHealthy := healthy.Find(held.Resource, id)
				if isHealthy && !pod.Excluded {
					taken[pool] = append(taken[pool], index)
				}
				for _, zone := range held.Zones {
					if !isHealthy || !slices.Contains(healthy[pool].Zones, zone) {
						unhealthy[node.Device{Resource: held.Resource, ID: id, Zone: zone}] = true
					}
				}
			}
		}
	}
	for pool := range taken {
		slices.Sort(taken[pool])
		taken[pool] = slices.Compact(taken[pool])
	}
	return taken, unhealthy
}

// Devices returns the devices that the pod holds. An init container shares its own with the containers after it.
func (p *Pod) Devices() node.Devices {
	var all node.Devices
	for _, held := range p.Holdings {
		all = all.Union(held.Devices)
	}
	return all
}
