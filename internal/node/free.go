package node

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// FreeResources is what the assigned pods leave of an inventory. This file is the only place where that is counted.
type FreeResources struct {
	inventory *Inventory
	// IsFree has an entry for each of Inventory.CPUs. CPUs counts the free ones, and UsableCPUs those of them that are
	// not Unusable.
	IsFree           []bool
	CPUs, UsableCPUs PerZone
	// Memory and Devices have an entry for each of Inventory.Memory and Inventory.Devices.
	Memory  []PerZone
	Devices []int64
	// Groups has each zone's memory group: the zones that the next block on it must span. It is empty for a zone without
	// blocks.
	Groups []ZoneSet
	// splits has, by the index of a pod, how its blocks on several zones were divided among them.
	splits map[int][]Charge
}

// Charge is how much of one zone's resource a pod takes, in CPUs, bytes or devices.
type Charge struct {
	Zone     int
	Resource corev1.ResourceName
	Amount   int64
}

// Free returns what the assigned pods leave. isLeftOut, which may be nil, picks by their index the pods that do not
// count.
func (inv *Inventory) Free(isLeftOut func(podIndex int) bool) *FreeResources {
	v := inv.allFree()
	type spanningBlock struct {
		MemoryShare
		podIndex int
	}
	var spanning []spanningBlock
	for i := range inv.AssignedPods {
		if isLeftOut != nil && isLeftOut(i) {
			continue
		}
		share := inv.AssignedPods[i].Share
		v.TakeCPUs(share.CPUs)
		for _, devices := range share.Devices {
			v.Devices[devices.Kind] = max(0, v.Devices[devices.Kind]-devices.Taken)
		}
		for _, block := range share.Memory {
			if block.Zones.Count() > 1 {
				spanning = append(spanning, spanningBlock{block, i})
			} else {
				v.TakeMemory(block)
			}
		}
	}
	// The kubelet does not tell how a block on several zones is split, but it fills them in order, after the single ones.
	slices.SortStableFunc(spanning, func(a, b spanningBlock) int {
		return cmp.Or(cmp.Compare(a.Zones.Count(), b.Zones.Count()), cmp.Compare(a.Zones, b.Zones))
	})
	for _, block := range spanning {
		before := slices.Clone(v.Memory[block.Kind])
		v.TakeMemory(block.MemoryShare)
		for zone, left := range v.Memory[block.Kind] {
			v.splits[block.podIndex] = append(v.splits[block.podIndex], Charge{zone, inv.Memory[block.Kind].Resource, before[zone] - left})
		}
	}
	for zone, group := range inv.MemoryGroups {
		if v.Groups[zone] != 0 {
			v.Groups[zone] = group
		}
	}
	return v
}

func (inv *Inventory) allFree() *FreeResources {
	v := &FreeResources{
		splits:     map[int][]Charge{},
		inventory:  inv,
		IsFree:     make([]bool, len(inv.CPUs)),
		CPUs:       inv.NewPerZone(),
		UsableCPUs: inv.NewPerZone(),
		Groups:     make([]ZoneSet, len(inv.Distances)),
	}
	for i, cpu := range inv.CPUs {
		if !cpu.Reserved && !cpu.Leaked {
			v.IsFree[i] = true
			v.CPUs[cpu.Zone]++
		}
		if !cpu.Unusable {
			v.UsableCPUs[cpu.Zone]++
		}
	}
	for _, kind := range inv.Memory {
		v.Memory = append(v.Memory, slices.Clone(kind.Allocatable))
	}
	for _, kind := range inv.Devices {
		v.Devices = append(v.Devices, kind.Healthy)
	}
	return v
}

// TakeCPUs marks CPUs as taken, by index. It passes over those that are taken already.
func (v *FreeResources) TakeCPUs(indexes []int) {
	for _, i := range indexes {
		if !v.IsFree[i] {
			continue
		}
		cpu := v.inventory.CPUs[i]
		v.IsFree[i] = false
		v.CPUs[cpu.Zone]--
		if !cpu.Unusable {
			v.UsableCPUs[cpu.Zone]--
		}
	}
}

// TakeMemory fills the block's zones in ascending order, and makes them one group.
func (v *FreeResources) TakeMemory(block MemoryShare) {
	free := v.Memory[block.Kind]
	rest := block.Bytes
	for zone := range block.Zones.All() {
		taken := min(rest, free[zone])
		free[zone] -= taken
		rest -= taken
		v.Groups[zone] = block.Zones
	}
}

// Clone returns a copy that an admission may take from.
func (v *FreeResources) Clone() *FreeResources {
	clone := *v
	clone.IsFree = slices.Clone(v.IsFree)
	clone.CPUs = slices.Clone(v.CPUs)
	clone.UsableCPUs = slices.Clone(v.UsableCPUs)
	clone.Devices = slices.Clone(v.Devices)
	clone.Groups = slices.Clone(v.Groups)
	clone.Memory = make([]PerZone, len(v.Memory))
	for i, free := range v.Memory {
		clone.Memory[i] = slices.Clone(free)
	}
	return &clone
}

// Charges returns what one of the pods that count takes of each zone, in order of zone and resource.
func (v *FreeResources) Charges(podIndex int) []Charge {
	var charges []Charge
	add := func(charge Charge) {
		i := slices.IndexFunc(charges, func(c Charge) bool { return c.Zone == charge.Zone && c.Resource == charge.Resource })
		if i >= 0 {
			charges[i].Amount += charge.Amount
		} else if charge.Amount > 0 {
			charges = append(charges, charge)
		}
	}
	inv := v.inventory
	share := inv.AssignedPods[podIndex].Share
	for _, i := range share.CPUs {
		if cpu := inv.CPUs[i]; !cpu.Unusable {
			add(Charge{int(cpu.Zone), corev1.ResourceCPU, 1})
		}
	}
	for _, block := range share.Memory {
		if block.Zones.Count() == 1 {
			add(Charge{block.Zones.Lowest(), inv.Memory[block.Kind].Resource, block.Bytes})
		}
	}
	for _, charge := range v.splits[podIndex] {
		add(charge)
	}
	for _, devices := range share.Devices {
		kind := inv.Devices[devices.Kind]
		for zone := range kind.Zones.All() {
			add(Charge{zone, kind.Resource, devices.Held})
		}
	}
	slices.SortFunc(charges, func(a, b Charge) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), CompareResources(a.Resource, b.Resource))
	})
	return charges
}
