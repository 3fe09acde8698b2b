package accounting

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Charge is how much of one zone's resource a pod takes.
type Charge struct {
	Zone     int
	Resource corev1.ResourceName
	Amount   int64
}

// Charges returns what one of the report's pods takes of the resources that the zones list, in order of zone.
func (r *Report) Charges(pod Pod) []Charge {
	if pod.Excluded {
		return nil
	}
	var charges []Charge
	add := func(zone int, name corev1.ResourceName, amount int64) {
		if amount <= 0 || r.resource(zone, name) == nil || !r.IsManaged(name) {
			return
		}
		if i := slices.IndexFunc(charges, func(c Charge) bool { return c.Zone == zone && c.Resource == name }); i >= 0 {
			charges[i].Amount += amount
		} else {
			charges = append(charges, Charge{zone, name, amount})
		}
	}
	// An init container shares CPUs with the containers after it.
	var all node.Resources
	for _, held := range pod.Holdings {
		all.CPUs = append(all.CPUs, held.CPUs...)
	}
	all.Sort()
	r.eachCPU(slices.Compact(all.CPUs), func(c *cpu) {
		if c.usable {
			add(c.zone, corev1.ResourceCPU, 1)
		}
	})
	for _, pool := range pod.Devices() {
		for _, zone := range pool.Zones {
			add(zone, pool.Resource, int64(len(pool.IDs)))
		}
	}
	for block := range pod.Blocks() {
		if len(block.Zones) == 1 {
			add(block.Zones[0], block.Resource, block.Bytes)
		}
	}
	for _, charge := range pod.spanning {
		add(charge.Zone, charge.Resource, charge.Amount)
	}
	slices.SortFunc(charges, func(a, b Charge) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), CompareResources(a.Resource, b.Resource))
	})
	return charges
}
