package nrt

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// InventoryAttribute carries what the zones' amounts cannot tell: how the CPUs are grouped, devices on several zones,
// and what each pod holds. Each part of it is written and read by a pair of functions here or in holders.go.
const InventoryAttribute = "nodeInventory"

// inventoryFormat starts the attribute's value. A reader that finds another format goes by the zones' amounts instead.
const inventoryFormat = "1:"

// maxKinds is far above the kinds of memory and the pools of devices on any node.
const maxKinds = 1024

func packInventory(report *node.Report) string {
	inventory := report.Inventory
	p := new(packer)
	p.flag(inventory.PinsCPUs)
	p.flag(inventory.PinsMemory)
	p.flag(inventory.KnowsCaches)
	packCPUs(p, inventory.CPUs)
	packMemory(p, inventory)
	packDevices(p, inventory.Devices)
	packHolders(p, report)
	return inventoryFormat + base64.RawStdEncoding.EncodeToString(*p)
}

// unpackInventory fills an inventory that has its policy and distances. It returns a holder for each of its
// AssignedPods.
func unpackInventory(value string, inventory *node.Inventory) (holders []holder, isValid bool) {
	encoded, isKnown := strings.CutPrefix(value, inventoryFormat)
	content, err := base64.RawStdEncoding.DecodeString(encoded)
	if !isKnown || err != nil {
		return nil, false
	}
	u := &unpacker{rest: content, workLeft: new(maxWork)}
	inventory.PinsCPUs = u.flag()
	inventory.PinsMemory = u.flag()
	inventory.KnowsCaches = u.flag()
	unpackCPUs(u, inventory)
	unpackMemory(u, inventory)
	unpackDevices(u, inventory)
	holders = unpackHolders(u, inventory)
	return holders, !u.isDamaged() && len(u.rest) == 0
}

// coreSeries is cores that differ only in their CPUs' ids, which rise by the same step from each to the next.
// A zone usually has one such series.
type coreSeries struct {
	first []node.CPU
	cores int
	step  int32
}

// extend adds the next core if it continues the series.
func (s *coreSeries) extend(core []node.CPU) bool {
	step := s.step
	if s.cores == 1 {
		step = core[0].ID - s.first[0].ID
	}
	continues := slices.EqualFunc(s.first, core, func(a, b node.CPU) bool {
		return a.Zone == b.Zone && a.Socket == b.Socket && a.Cache == b.Cache && b.ID == a.ID+step*int32(s.cores)
	})
	if !continues || step <= 0 {
		return false
	}
	s.step = step
	s.cores++
	return true
}

func packCPUs(p *packer, cpus []node.CPU) {
	var all []coreSeries
	var reserved, leaked []int
	start := 0
	for i, cpu := range cpus {
		if cpu.Reserved {
			reserved = append(reserved, i)
		}
		if cpu.Leaked {
			leaked = append(leaked, i)
		}
		if i+1 < len(cpus) && cpus[i+1].Core == cpu.Core && cpus[i+1].Zone == cpu.Zone {
			continue
		}
		if core := cpus[start : i+1]; len(all) == 0 || !all[len(all)-1].extend(core) {
			all = append(all, coreSeries{first: core, cores: 1})
		}
		start = i + 1
	}
	put(p, len(all))
	for _, series := range all {
		put(p, series.first[0].Zone, series.first[0].Socket, series.first[0].Cache, series.step)
		put(p, series.cores, len(series.first))
		for _, cpu := range series.first {
			put(p, cpu.ID)
		}
	}
	packRuns(p, p, reserved)
	packRuns(p, p, leaked)
}

func unpackCPUs(u *unpacker, inventory *node.Inventory) {
	var cpus []node.CPU
	small := func() int32 { return int32(u.atMost(cpulist.MaxID)) }
	for range u.count() {
		like := node.CPU{Zone: small(), Socket: small(), Cache: small()}
		step := small()
		cores := u.count()
		ids := make([]int32, u.count())
		for i := range ids {
			ids[i] = small()
		}
		u.require(inventory.IsZone(int(like.Zone)) && len(ids) > 0 && len(cpus)+cores*len(ids) <= maxCPUs)
		if u.isDamaged() {
			return
		}
		for core := range int32(cores) {
			for _, id := range ids {
				like.ID = id + core*step
				like.Core = ids[0] + core*step
				cpus = append(cpus, like)
			}
		}
	}
	for _, i := range unpackRuns(u, u, len(cpus)) {
		cpus[i].Reserved = true
	}
	for _, i := range unpackRuns(u, u, len(cpus)) {
		cpus[i].Leaked = true
	}
	inventory.SetCPUs(slices.Clone(cpus))
}

// packRuns writes ascending indexes as runs of consecutive ones. The number of runs and their lengths go to shape, and
// their starts go to own.
func packRuns(shape, own *packer, indexes []int) {
	isStart := func(i int) bool { return i == 0 || i == len(indexes) || indexes[i] != indexes[i-1]+1 }
	runs := 0
	for i := range indexes {
		if isStart(i) {
			runs++
		}
	}
	put(shape, runs)
	start := 0
	for end := 1; end <= len(indexes); end++ {
		if isStart(end) {
			put(shape, end-start)
			put(own, indexes[start])
			start = end
		}
	}
}

func unpackRuns(shape, own *unpacker, length int) (indexes []int) {
	for range shape.count() {
		count := shape.count()
		start := own.index(length - count + 1)
		if own.isDamaged() {
			return nil
		}
		for i := range count {
			indexes = append(indexes, start+i)
		}
	}
	return indexes
}

func unpackZones(u *unpacker, inventory *node.Inventory) node.ZoneSet {
	zones := node.ZoneSet(u.number())
	for zone := range zones.All() {
		u.require(inventory.IsZone(zone))
	}
	if u.isDamaged() {
		return 0
	}
	return zones
}

func packMemory(p *packer, inventory *node.Inventory) {
	put(p, len(inventory.Memory))
	for _, kind := range inventory.Memory {
		p.text(string(kind.Resource))
		put(p, kind.Allocatable.Zones())
		for zone := range kind.Allocatable.Zones().All() {
			put(p, kind.Allocatable[zone])
		}
	}
	put(p, node.ZonesOf(slices.Collect(maps.Keys(inventory.MemoryGroups))...))
	for _, zone := range slices.Sorted(maps.Keys(inventory.MemoryGroups)) {
		put(p, inventory.MemoryGroups[zone])
	}
}

func unpackMemory(u *unpacker, inventory *node.Inventory) {
	for range u.atMost(maxKinds) {
		kind := node.MemoryKind{Resource: node.Shared(corev1.ResourceName(u.text())), Allocatable: inventory.NewPerZone()}
		for zone := range unpackZones(u, inventory).All() {
			kind.Allocatable[zone] = u.atMost(node.MaxAmount)
		}
		inventory.Memory = append(inventory.Memory, kind)
	}
	inventory.MemoryGroups = map[int]node.ZoneSet{}
	for zone := range unpackZones(u, inventory).All() {
		inventory.MemoryGroups[zone] = unpackZones(u, inventory)
	}
}

func packDevices(p *packer, kinds []node.DeviceKind) {
	put(p, len(kinds))
	for i, kind := range kinds {
		// The kinds of one resource follow each other, and only the first spells its name.
		if i > 0 && kind.Resource == kinds[i-1].Resource {
			p.text("")
		} else {
			p.text(string(kind.Resource))
		}
		put(p, kind.Zones)
		put(p, kind.Total, kind.Healthy)
		p.flag(kind.IsStray)
	}
}

func unpackDevices(u *unpacker, inventory *node.Inventory) {
	var kind node.DeviceKind
	for range u.atMost(maxKinds) {
		if name := u.text(); len(name) > 0 {
			kind.Resource = node.Shared(corev1.ResourceName(name))
		}
		kind.Zones = unpackZones(u, inventory)
		kind.Total = u.atMost(node.MaxAmount)
		kind.Healthy = u.atMost(kind.Total)
		kind.IsStray = u.flag()
		inventory.Devices = append(inventory.Devices, kind)
	}
}
