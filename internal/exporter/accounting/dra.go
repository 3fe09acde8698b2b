package accounting

import (
	"cmp"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// DRACount is one driver's devices on one zone. They stay out of the object, since no scheduler reads them there.
type DRACount struct {
	Zone            int
	Driver          string
	Allocated, Free int64
}

// CountDRADevices counts each device on its own zone, and leaves out those that name none.
func CountDRADevices(devices []node.DRADevice) (counts []DRACount) {
	for _, device := range devices {
		if len(device.Zones) == 0 {
			continue
		}
		count := DRACount{Zone: device.Zones[0], Driver: device.Driver}
		i, isCounted := slices.BinarySearchFunc(counts, count, func(a, b DRACount) int {
			return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Driver, b.Driver))
		})
		if !isCounted {
			counts = slices.Insert(counts, i, count)
		}
		if len(device.Holders) > 0 {
			counts[i].Allocated++
		} else {
			counts[i].Free++
		}
	}
	return counts
}
