package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const groupRule = "a zone that has given memory alone cannot give it together with others, nor the reverse"

// memoryHints covers memory and hugepages together, since a container gets them on the same zones.
func (v *vacancy) memoryHints(wanted []node.Request) hints {
	h := hints{resource: corev1.ResourceMemory, zones: v.node.Zones}
	for zone := range h.zones.All() {
		if group := v.groups[zone]; group == 0 {
			h.open |= ZonesOf(zone)
		} else if !v.breaksGroups(group) && !slices.Contains(h.groups, group) {
			h.groups = append(h.groups, group)
		}
	}
	h.hadRoom = func(zones ZoneSet) bool { return covers(v.node.Memory, zones, wanted) }
	h.hasRoom = func(zones ZoneSet) bool {
		return !slices.ContainsFunc(wanted, func(request node.Request) bool { return v.freeOn(zones, request.Name) < request.Count })
	}
	return h
}

// breaksGroups tells whether a block on several zones would include one that belongs to another group.
func (v *vacancy) breaksGroups(zones ZoneSet) bool {
	for zone := range zones.All() {
		if group := v.groups[zone]; group != 0 && group != zones && zones.Count() > 1 {
			return true
		}
	}
	return false
}

// allocateMemory widens the topology manager's zones if they have no room.
func (a *attempt) allocateMemory(role node.Role, wanted []node.Request, affinity affinity, placement *Placement) *Rejection {
	zones := affinity.zones
	if zones == 0 || !covers(a.memory, zones, wanted) {
		h := a.memoryHints(wanted)
		zones = a.narrowest(h, zones)
		if zones == 0 || affinity.isPreferred && zones.Count() != a.preferredSize(h, zones.Count()) {
			return a.reject(UnexpectedAdmissionError, a.explainMemory(wanted, affinity.zones), wanted...)
		}
	}
	if a.breaksGroups(zones) {
		return a.reject(UnexpectedAdmissionError, "the memory manager cannot use zones "+cpulist.Format(zones.IDs())+" together: "+groupRule, wanted...)
	}
	for _, request := range wanted {
		key := memoryKey{zones, request.Name}
		reusable := a.reusableMemory[key]
		a.takeMemory(zones, request.Name, request.Count-reusable)
		if role == node.Init {
			a.reusableMemory[key] = max(reusable, request.Count)
		} else {
			a.reusableMemory[key] = max(0, reusable-request.Count)
		}
	}
	placement.MemoryZones = zones
	return nil
}

func (a *attempt) explainMemory(wanted []node.Request, chosen ZoneSet) string {
	switch {
	case !covers(a.memory, a.node.Zones, wanted):
		return "the memory manager has too little left on the whole node"
	case a.memoryHints(wanted).isEmpty():
		return "no zone has the memory alone, and " + groupRule
	}
	return "the memory manager has no room on zone " + cpulist.Format(chosen.IDs()) + ", which the topology manager chose, and cannot add other zones to it"
}

// takeMemory fills zones in ascending order, and makes them one group.
func (v *vacancy) takeMemory(zones ZoneSet, name corev1.ResourceName, bytes int64) {
	free := v.memory[name]
	for zone := range zones.All() {
		if v.groups[zone] = zones; free != nil && bytes > 0 {
			taken := min(bytes, free[zone])
			free[zone], bytes = free[zone]-taken, bytes-taken
		}
	}
}

func covers(memory map[corev1.ResourceName]*PerZone, zones ZoneSet, wanted []node.Request) bool {
	return !slices.ContainsFunc(wanted, func(request node.Request) bool { return sumOf(memory, request.Name, zones) < request.Count })
}

func sumOf(memory map[corev1.ResourceName]*PerZone, name corev1.ResourceName, zones ZoneSet) int64 {
	if amounts := memory[name]; amounts != nil {
		return amounts.sum(zones)
	}
	return 0
}
