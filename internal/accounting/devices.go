package accounting

import (
	"math"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// countDevices returns the device names that a plugin reports on a zone which the machine lacks.
func (r *Report) countDevices(s *ledger.Statement) (strays []node.ZoneDevice) {
	healthy := s.Allocatable.Devices
	taken, unhealthy := r.findHeldDevices(healthy)

	// A node may have tens of thousands of devices, and has few pairs of a zone and a name.
	counts := map[node.ZoneDevice]*Resource{}
	var last node.ZoneDevice
	var amounts *Resource
	countOf := func(pair node.ZoneDevice) *Resource {
		if amounts == nil || pair != last {
			if last, amounts = pair, counts[pair]; amounts == nil {
				amounts = &Resource{Name: pair.Resource}
				counts[pair] = amounts
			}
		}
		return amounts
	}
	for i, device := range healthy {
		if i > 0 && device == healthy[i-1] {
			continue
		}
		amounts := countOf(node.ZoneDevice{Zone: device.Zone, Resource: device.Resource})
		amounts.Capacity++
		amounts.Allocatable++
		if !taken[i] {
			amounts.Available++
		}
	}
	for _, device := range unhealthy {
		countOf(node.ZoneDevice{Zone: device.Zone, Resource: device.Resource}).Capacity++
	}
	for _, name := range s.DeviceNames {
		if r.IsZone(name.Zone) {
			countOf(name)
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

// findHeldDevices marks the healthy devices that are taken. An unhealthy device is known only through its holder.
func (r *Report) findHeldDevices(healthy []node.Device) (taken []bool, unhealthy []node.Device) {
	taken = make([]bool, len(healthy))
	for _, pod := range r.Pods {
		for _, held := range pod.Holdings {
			next := 0
			for _, device := range held.Devices {
				isHealthy := false
				// A device on two zones is taken in both, whichever the holder's entry names.
				for next = firstOf(healthy, device, next); next < len(healthy) && isSameDevice(healthy[next], device); next++ {
					taken[next], isHealthy = taken[next] || !pod.Excluded, isHealthy || healthy[next].Zone == device.Zone
				}
				if !isHealthy {
					unhealthy = append(unhealthy, device)
				}
			}
		}
	}
	slices.SortFunc(unhealthy, node.CompareDevices)
	return taken, slices.Compact(unhealthy)
}

// firstOf returns where the entries of a device begin. A pod's devices are sorted too, and often neighbours, so it
// searches in growing steps from where the last one ended.
func firstOf(sorted []node.Device, device node.Device, from int) int {
	device.Zone = math.MinInt
	if from > 0 && node.CompareDevices(sorted[from-1], device) > 0 {
		from = 0
	}
	step := 1
	for ; from+step <= len(sorted) && node.CompareDevices(sorted[from+step-1], device) < 0; step *= 2 {
		from += step
	}
	offset, _ := slices.BinarySearchFunc(sorted[from:min(from+step-1, len(sorted))], device, node.CompareDevices)
	return from + offset
}

func isSameDevice(a, b node.Device) bool { return a.ID == b.ID && a.Resource == b.Resource }
