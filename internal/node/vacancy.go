package node

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Vacancy is what the tenants leave of an inventory. This file is the only place where that is counted.
type Vacancy struct {
	inventory *Inventory
	// IsFree is parallel to Inventory.CPUs. CPUs counts the free ones, and UsableCPUs those of them that are not Unusable.
	IsFree           []bool
	CPUs, UsableCPUs PerZone
	// Memory and Devices are parallel to the inventory's stocks.
	Memory  []PerZone
	Devices []int64
	// Groups has, for each zone, the zones that its memory is bound up with. It is empty for a zone that has given none.
	Groups []ZoneSet
	// splits has, by tenant, how its blocks on several zones were divided.
	splits map[int][]Charge
}

// Charge is how much of one zone's resource a pod takes, in CPUs, bytes or devices.
type Charge struct {
	Zone     int
	Resource corev1.ResourceName
	Amount   int64
}

// Vacancy returns what is free. isLeftOut, which may be nil, tells by their indexes which tenants do not count.
func (inv *Inventory) Vacancy(isLeftOut func(tenant int) bool) *Vacancy {
	v := inv.emptyVacancy()
	type spanningBlock struct {
		MemoryShare
		tenant int
	}
	var spanning []spanningBlock
	for i := range inv.Tenants {
		if isLeftOut != nil && isLeftOut(i) {
			continue
		}
		share := inv.Tenants[i].Share
		v.TakeCPUs(share.CPUs)
		for _, devices := range share.Devices {
			v.Devices[devices.Stock] = max(0, v.Devices[devices.Stock]-devices.Taken)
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
		before := slices.Clone(v.Memory[block.Stock])
		v.TakeMemory(block.MemoryShare)
		for zone, left := range v.Memory[block.Stock] {
			v.splits[block.tenant] = append(v.splits[block.tenant], Charge{zone, inv.Memory[block.Stock].Resource, before[zone] - left})
		}
	}
	for zone, group := range inv.MemoryGroups {
		if v.Groups[zone] != 0 {
			v.Groups[zone] = group
		}
	}
	return v
}

func (inv *Inventory) emptyVacancy() *Vacancy {
	v := &Vacancy{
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
	for _, stock := range inv.Memory {
		v.Memory = append(v.Memory, slices.Clone(stock.Allocatable))
	}
	for _, stock := range inv.Devices {
		v.Devices = append(v.Devices, stock.Healthy)
	}
	return v
}

// TakeCPUs passes over those that are taken already.
func (v *Vacancy) TakeCPUs(indexes []int) {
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
func (v *Vacancy) TakeMemory(block MemoryShare) {
	free := v.Memory[block.Stock]
	rest := block.Bytes
	for zone := range block.Zones.All() {
		taken := min(rest, free[zone])
		free[zone] -= taken
		rest -= taken
		v.Groups[zone] = block.Zones
	}
}

// CopyTo makes another vacancy equal to this one. It reuses the other's memory.
func (v *Vacancy) CopyTo(other *Vacancy) {
	other.inventory = v.inventory
	other.splits = v.splits
	other.IsFree = append(other.IsFree[:0], v.IsFree...)
	other.CPUs = append(other.CPUs[:0], v.CPUs...)
	other.UsableCPUs = append(other.UsableCPUs[:0], v.UsableCPUs...)
	other.Devices = append(other.Devices[:0], v.Devices...)
	other.Groups = append(other.Groups[:0], v.Groups...)
	other.Memory = slices.Grow(other.Memory[:0], len(v.Memory))[:len(v.Memory)]
	for i, free := range v.Memory {
		other.Memory[i] = append(other.Memory[i][:0], free...)
	}
}

// Charges returns what one of the tenants that count takes of each zone, in order of zone and resource.
func (v *Vacancy) Charges(tenant int) []Charge {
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
	share := inv.Tenants[tenant].Share
	for _, i := range share.CPUs {
		if cpu := inv.CPUs[i]; !cpu.Unusable {
			add(Charge{int(cpu.Zone), corev1.ResourceCPU, 1})
		}
	}
	for _, block := range share.Memory {
		if block.Zones.Count() == 1 {
			add(Charge{block.Zones.Lowest(), inv.Memory[block.Stock].Resource, block.Bytes})
		}
	}
	for _, charge := range v.splits[tenant] {
		add(charge)
	}
	for _, devices := range share.Devices {
		stock := inv.Devices[devices.Stock]
		for zone := range stock.Zones.All() {
			add(Charge{zone, stock.Resource, devices.Held})
		}
	}
	slices.SortFunc(charges, func(a, b Charge) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), CompareResources(a.Resource, b.Resource))
	})
	return charges
}
