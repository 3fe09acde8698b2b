package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const groupRule = "a zone that has given memory alone cannot give it together with others, nor the reverse"

// memoryAmong returns the memory and hugepages among a container's pinned requests. They stand next to each other there.
func memoryAmong(pinned []node.Request) []node.Request {
	for len(pinned) > 0 && !node.IsMemory(pinned[0].Name) {
		pinned = pinned[1:]
	}
	end := 0
	for end < len(pinned) && node.IsMemory(pinned[end].Name) {
		end++
	}
	return pinned[:end]
}

// memoryHints covers memory and hugepages together, since a container gets them on the same zones.
func (s *supply) memoryHints(wanted []node.Request) hints {
	h := hints{resource: corev1.ResourceMemory, zones: s.zones}
	for zone := range h.zones.All() {
		if group := s.free.Groups[zone]; group == 0 {
			h.open |= node.ZonesOf(zone)
		} else if !s.breaksGroups(group) && !slices.Contains(h.groups, group) {
			h.groups = append(h.groups, group)
		}
	}
	for _, request := range wanted {
		if kind := s.MemoryKindOf(request.Name); kind >= 0 {
			h.atLeast = max(h.atLeast, fewestZones(request.Count, s.Memory[kind].Allocatable))
		}
	}
	h.hadRoom = func(zones node.ZoneSet) bool { return covers(s.allocatableMemoryOn, zones, wanted) }
	h.hasRoom = func(zones node.ZoneSet) bool { return covers(s.freeOn, zones, wanted) }
	return h
}

func (n *Node) allocatableMemoryOn(zones node.ZoneSet, name corev1.ResourceName) int64 {
	if kind := n.MemoryKindOf(name); kind >= 0 {
		return n.Memory[kind].Allocatable.Sum(zones)
	}
	return 0
}

func covers(amountOn func(node.ZoneSet, corev1.ResourceName) int64, zones node.ZoneSet, wanted []node.Request) bool {
	return !slices.ContainsFunc(wanted, func(request node.Request) bool { return amountOn(zones, request.Name) < request.Count })
}

// breaksGroups tells whether a block on several zones would include one that belongs to another group.
func (s *supply) breaksGroups(zones node.ZoneSet) bool {
	for zone := range zones.All() {
		if group := s.free.Groups[zone]; group != 0 && group != zones && zones.Count() > 1 {
			return true
		}
	}
	return false
}

// allocateMemory takes a container's memory on the topology manager's zones, and adds further zones if those have no
// room.
func (a *attempt) allocateMemory(container int, wanted []node.Request, chosen affinity, placement *Placement) *Rejection {
	if a.pod.Containers[container].HasFractionalMemory {
		const detail = "the memory manager takes only whole bytes, and this request has a fraction of one, as 1.2Gi has"
		return &Rejection{Reason: UnexpectedAdmissionError, Detail: detail}
	}
	// Without groups, the memory manager can widen any choice of zones until it has room.
	hasGroups := slices.ContainsFunc(a.free.Groups, func(group node.ZoneSet) bool { return group != 0 })
	if a.skipsZones && hasGroups && covers(a.memoryOn, a.zones, wanted) {
		a.cannotFollow(tooManyWays)
	}
	zones := chosen.zones
	if zones == 0 || !covers(a.memoryOn, zones, wanted) {
		h := a.memoryHints(wanted)
		zones = a.narrowest(h, zones)
		if zones == 0 || chosen.isPreferred && zones.Count() != a.preferredSize(h, zones.Count()) {
			return a.reject(UnexpectedAdmissionError, wanted, func() string { return a.explainMemory(wanted, chosen.zones) })
		}
	}
	if a.breaksGroups(zones) && a.has(checksMemoryGroups) {
		return a.reject(UnexpectedAdmissionError, wanted, func() string {
			return "the memory manager cannot use zones " + cpulist.Format(zones.IDs()) + " together: " + groupRule
		})
	}
	for _, request := range wanted {
		a.takeMemory(container, request, zones)
	}
	placement.MemoryZones = zones
	return nil
}

// takeMemory takes one block. It first uses up what an init container has left on the same zones.
func (a *attempt) takeMemory(container int, request node.Request, zones node.ZoneSet) {
	key := memoryKey{zones, request.Name}
	reusable := a.reusableMemory[key]
	if kind := a.MemoryKindOf(request.Name); kind >= 0 {
		block := node.MemoryShare{Kind: kind, Zones: zones, Bytes: max(0, request.Count-reusable)}
		a.free.TakeMemory(block)
		a.blocks = append(a.blocks, block)
	}
	if a.isInit(container) {
		if a.reusableMemory == nil {
			a.reusableMemory = map[memoryKey]int64{}
		}
		a.reusableMemory[key] = max(reusable, request.Count)
	} else if reusable > 0 {
		a.reusableMemory[key] = max(0, reusable-request.Count)
	}
}

func (a *attempt) explainMemory(wanted []node.Request, chosen node.ZoneSet) string {
	switch {
	case !covers(a.memoryOn, a.zones, wanted):
		return "the memory manager has too little left on the whole node"
	case a.memoryHints(wanted).isEmpty():
		return "no zone has the memory alone, and " + groupRule
	}
	return "the memory manager has no room on zone " + cpulist.Format(chosen.IDs()) +
		", which the topology manager chose, and cannot add other zones to it"
}
