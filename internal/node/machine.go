package node

import (
	"fmt"
	"math"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// MaxZoneID is the highest NUMA node id that a kernel can be built for.
const MaxZoneID = 1023

// Machine is the hardware as the kernel shows it.
type Machine struct {
	// Zones are in ascending order of id. The ids may have gaps.
	Zones []Zone `json:"zones"`
	// CoreKinds is set on hybrid processors only, in order of name.
	CoreKinds []CoreKind `json:"coreKinds,omitempty"`
	// Cores is sorted by each core's first CPU. It is empty if sysfs has no CPU topology.
	Cores []Core `json:"cores,omitempty"`
}

// Core is one physical core. With SMT it has several CPUs, which are siblings.
type Core struct {
	Socket int   `json:"socket"`
	CPUs   []int `json:"cpus"`
	// Cache is the id that the kubelet gives the core's uncore (level 3) cache. It is nil in older snapshots.
	Cache *int `json:"cache,omitempty"`
}

// Zone is one online NUMA node.
type Zone struct {
	ID          int   `json:"id"`
	CPUs        []int `json:"cpus"`
	MemoryBytes int64 `json:"memoryBytes"`
	// HugePages holds the sizes that have pages.
	HugePages []HugePages `json:"hugePages,omitempty"`
	// Distances has one entry for each of the machine's Zones, in their order.
	Distances []int64 `json:"distances"`
}

// HugePages is a zone's pool of one page size.
type HugePages struct {
	PageBytes int64 `json:"pageBytes"`
	Count     int64 `json:"count"`
}

// CoreKind lists the CPUs of one kind, such as cpu_atom.
type CoreKind struct {
	Name string `json:"name"`
	CPUs []int  `json:"cpus"`
}

// Check returns an error for a machine that cannot exist, which a damaged snapshot may describe.
func (m Machine) Check() error {
	isNoCPU := func(cpu int) bool { return cpu < 0 || cpu > cpulist.MaxID }
	isNoPool := func(p HugePages) bool { return p.PageBytes <= 0 || p.Count < 0 || p.Count > math.MaxInt64/p.PageBytes }
	lastID := -1
	for _, zone := range m.Zones {
		switch {
		case zone.ID <= lastID || zone.ID > MaxZoneID:
			return fmt.Errorf("zone %d is out of order, or past the limit of id %d", zone.ID, MaxZoneID)
		case len(zone.Distances) != len(m.Zones):
			return fmt.Errorf("zone %d has %d distances for %d zones", zone.ID, len(zone.Distances), len(m.Zones))
		case slices.ContainsFunc(zone.CPUs, isNoCPU):
			return fmt.Errorf("zone %d has a CPU id outside 0 to %d", zone.ID, cpulist.MaxID)
		case zone.MemoryBytes < 0 || slices.ContainsFunc(zone.HugePages, isNoPool):
			return fmt.Errorf("zone %d has an impossible amount of memory", zone.ID)
		}
		lastID = zone.ID
	}
	if slices.ContainsFunc(m.Cores, func(core Core) bool { return len(core.CPUs) == 0 || slices.ContainsFunc(core.CPUs, isNoCPU) }) {
		return fmt.Errorf("a core has no CPU, or one with an id outside 0 to %d", cpulist.MaxID)
	}
	return nil
}
