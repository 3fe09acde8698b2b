package accounting

import (
	"iter"
	"reflect"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// offline is the index of a CPU that no zone has.
const offline = -1

// cpuLayout is an inventory's CPUs, in their order. It does not depend on the pods, so it passes from one report to the
// next.
type cpuLayout struct {
	cpuFacts
	cpus        []node.CPU
	knowsCaches bool
	// index has the place of each CPU id in cpus, or offline.
	index []int
}

// cpuFacts is all that a layout follows from.
type cpuFacts struct {
	machine             node.Machine
	policy              node.Policy
	allocatable, leaked []int
	arePinned           bool
}

// layoutOf returns the last layout, which may be nil, if that still holds.
func layoutOf(s *ledger.Statement, last *cpuLayout) *cpuLayout {
	facts := cpuFacts{s.Reading.Machine, s.Reading.Policy, s.Allocatable.CPUs, s.LeakedCPUs, !s.CPUManagerOff}
	if last != nil && reflect.DeepEqual(&facts, &last.cpuFacts) {
		return last
	}
	l := &cpuLayout{cpuFacts: facts}
	l.addZones()
	l.addCores()
	for i := range l.indexesOf(l.allocatable) {
		l.cpus[i].Reserved = false
	}
	for i := range l.indexesOf(l.leaked) {
		l.cpus[i].Leaked = true
	}
	ordered := node.Inventory{Policy: l.policy}
	ordered.SetCPUs(l.cpus)
	l.cpus = ordered.CPUs
	for i, cpu := range l.cpus {
		l.index[cpu.ID] = i
	}
	return l
}

// addZones takes each CPU for a core, and each zone for a socket, until sysfs tells otherwise.
func (l *cpuLayout) addZones() {
	end := 0
	for _, zone := range l.machine.Zones {
		for _, id := range zone.CPUs {
			end = max(end, min(id, cpulist.MaxID)+1)
		}
	}
	l.cpus = make([]node.CPU, 0, end)
	l.index = slices.Repeat([]int{offline}, end)
	for _, zone := range l.machine.Zones {
		for _, id := range zone.CPUs {
			if id >= 0 && id < end && l.index[id] == offline && node.ZonesOf(zone.ID) != 0 {
				l.index[id] = len(l.cpus)
				l.cpus = append(l.cpus, node.CPU{
					ID: int32(id), Core: int32(id), Socket: int32(zone.ID), Zone: int32(zone.ID), Reserved: l.arePinned,
				})
			}
		}
	}
}

func (l *cpuLayout) addCores() {
	cores := l.machine.Cores
	lacksCache := func(core node.Core) bool { return core.Cache == nil }
	l.knowsCaches = l.policy.HasCPUOption(node.AlignByCacheOption) && len(cores) > 0 && !slices.ContainsFunc(cores, lacksCache)
	for _, core := range cores {
		for i := range l.indexesOf(core.CPUs) {
			l.cpus[i].Core = int32(slices.Min(core.CPUs))
			l.cpus[i].Socket = int32(core.Socket)
			if l.knowsCaches {
				l.cpus[i].Cache = int32(*core.Cache)
			}
		}
	}
}

// indexesOf yields the indexes of some CPU ids. It passes over the ids that no zone has.
func (l *cpuLayout) indexesOf(ids []int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, id := range ids {
			if id >= 0 && id < len(l.index) && l.index[id] != offline && !yield(l.index[id]) {
				return
			}
		}
	}
}
