package sysfs

import (
	"fmt"
	"math"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// Check returns an error for a machine that Read cannot give, as one from a damaged file may be.
func (m Machine) Check() error {
	isNoCPU := func(cpu int) bool { return cpu < 0 || cpu > cpulist.MaxID }
	isNoPool := func(p HugePages) bool { return p.PageBytes <= 0 || p.Count < 0 || p.Count > math.MaxInt64/p.PageBytes }
	lastID := -1
	for _, zone := range m.Zones {
		switch {
		case zone.ID <= lastID || zone.ID > maxZoneID:
			return fmt.Errorf("zone %d is out of order, or past the limit of id %d", zone.ID, maxZoneID)
		case len(zone.Distances) != len(m.Zones):
			return fmt.Errorf("zone %d has %d distances for %d zones", zone.ID, len(zone.Distances), len(m.Zones))
		case slices.ContainsFunc(zone.CPUs, isNoCPU):
			return fmt.Errorf("zone %d has a CPU id outside 0 to %d", zone.ID, cpulist.MaxID)
		case zone.MemoryBytes < 0 || slices.ContainsFunc(zone.HugePages, isNoPool):
			return fmt.Errorf("zone %d has an impossible amount of memory", zone.ID)
		}
		lastID = zone.ID
	}
	return nil
}
