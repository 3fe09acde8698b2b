package startup

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// comparesGroupsFrom is the first release that is known to compare the free memory of a group of zones as one sum.
const comparesGroupsFrom node.KubeletVersion = 33

// zoneMemory is memory, or one size of hugepages, on one zone.
type zoneMemory struct {
	zone     int
	resource corev1.ResourceName
}

// checkMemoryState follows the static policy, which works out from the machine, reservedMemory and the containers'
// blocks what its state file should say of each zone. Any difference is fatal.
func (c *check) checkMemoryState() {
	reading := c.report.Reading
	if len(reading.Allocatable.Memory) == 0 {
		c.cannotJudge("%s, since the kubelet reports no allocatable memory", node.MemoryFile)
		return
	}
	// The kubelet's reply has what the file says of each zone's allocatable memory.
	allocatable := map[zoneMemory]int64{}
	for _, block := range reading.Allocatable.Memory {
		for _, zone := range block.Zones {
			allocatable[zoneMemory{zone, block.Resource}] = block.Bytes
		}
	}
	for _, zone := range c.machine.Zones {
		if mismatch := c.allocatableMismatch(zone, allocatable); mismatch != "" {
			c.refuseState(node.MemoryFile, mismatch)
			return
		}
	}
	if !reading.State.IsCurrent(node.MemoryFile) {
		c.cannotJudge("whether the entries of %s add up, since it could not be read", node.MemoryFile)
		return
	}
	c.checkMemoryEntries(allocatable)
}

func (c *check) allocatableMismatch(zone node.Zone, allocatable map[zoneMemory]int64) string {
	var hugePages int64
	for key, bytes := range allocatable {
		if key.zone == zone.ID && key.resource != corev1.ResourceMemory {
			hugePages += bytes
		}
	}
	if now := hugePageBytes(zone); now != hugePages {
		return fmt.Sprintf("has %s of hugepages on zone %d, which now has %s", exactly(hugePages), zone.ID, exactly(now))
	}
	reserved := c.next.reservedOn(zone.ID, corev1.ResourceMemory)
	isUnchanged := c.running.known != knowsPolicy && reserved == c.running.reservedOn(zone.ID, corev1.ResourceMemory)
	if len(c.next.reservedMemory) == 0 || isUnchanged && c.next.known != knowsFilesAndFlags {
		// The reservation that counts may be in a flag, which stays as it is.
		return ""
	}
	recorded, expected := allocatable[zoneMemory{zone.ID, corev1.ResourceMemory}], zone.MemoryBytes-hugePages-reserved
	if recorded != expected {
		return fmt.Sprintf("has %s of allocatable memory on zone %d, where the zone's size and %s now give %s",
			exactly(recorded), zone.ID, reservedMemoryKey, exactly(expected))
	}
	return ""
}

// checkMemoryEntries takes the containers' blocks from the allocatable memory, and compares the rest with the file.
func (c *check) checkMemoryEntries(allocatable map[zoneMemory]int64) {
	state := c.report.Reading.State
	free, groups := maps.Clone(allocatable), map[int][]string{}
	for _, uid := range slices.Sorted(maps.Keys(state.Pods)) {
		for _, block := range blocksOf(state.Pods[uid]) {
			left := block.Bytes
			for _, zone := range block.Zones {
				key := zoneMemory{zone, block.Resource}
				taken := min(left, free[key])
				free[key] -= taken
				left -= taken
				groups[zone] = append(groups[zone], cpulist.Format(block.Zones))
			}
		}
	}
	// surplus is how much more the file has free than the blocks leave.
	surplus := map[zoneMemory]int64{}
	for _, zone := range state.MemoryZones {
		for _, amount := range zone.Free {
			key := zoneMemory{zone.Zone, amount.Name}
			surplus[key] = amount.Count - free[key]
		}
	}
	for _, zone := range state.MemoryZones {
		expected := slices.Compact(slices.Sorted(slices.Values(groups[zone.Zone])))
		if len(expected) == 0 {
			expected = []string{cpulist.Format([]int{zone.Zone})}
		}
		if !c.checkMemoryZone(zone, expected, surplus) {
			return
		}
	}
}

// checkMemoryZone returns false if it has found something. groups has the sets of zones that the blocks on the zone span.
func (c *check) checkMemoryZone(zone node.MemoryZone, groups []string, surplus map[zoneMemory]int64) bool {
	if !slices.Contains(groups, cpulist.Format(zone.Group)) {
		c.refuseState(node.MemoryFile, fmt.Sprintf("has zone %d in a group that no container's memory spans", zone.Zone))
		return false
	}
	if len(groups) > 1 {
		c.cannotJudge("%s, which has blocks of different groups on zone %d: the kubelet starts only if it reads them in a lucky order",
			node.MemoryFile, zone.Zone)
		return false
	}
	for _, amount := range zone.Free {
		var inGroup int64
		for _, member := range zone.Group {
			inGroup += surplus[zoneMemory{member, amount.Name}]
		}
		if inGroup != 0 {
			c.refuseState(node.MemoryFile,
				fmt.Sprintf("has another amount of %s free on zone %d than its entries leave", amount.Name, zone.Zone))
			return false
		}
		if surplus[zoneMemory{zone.Zone, amount.Name}] != 0 && c.version < comparesGroupsFrom {
			c.cannotJudge("%s, which splits the %s of a group over its zones in a way that a kubelet before %s may refuse",
				node.MemoryFile, amount.Name, comparesGroupsFrom)
			return false
		}
	}
	return true
}

// blocksOf returns a pod's blocks. A pod-level allocation, which has no name, includes those of the containers.
func blocksOf(entries []node.ContainerResources) (blocks []node.MemoryBlock) {
	if shared := node.HeldBy(entries, "").Memory; len(shared) > 0 {
		return shared
	}
	for _, entry := range entries {
		blocks = append(blocks, entry.Memory...)
	}
	return blocks
}
