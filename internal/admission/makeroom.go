package admission

import (
	"cmp"
	"math"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// maxTrials bounds the sets of pods that are tried to prove that no smaller one makes room.
const maxTrials = 300

// Clearance is a set of pods whose end would make room for another.
type Clearance struct {
	Pods []node.PodName `json:"pods"`
	// IsFewest is false if there were too many smaller sets to rule them all out.
	IsFewest bool `json:"isFewest"`
}

// MakeRoom returns the fewest pods whose end would let a rejected pod in, or nil if it would not fit even alone.
func (n *Node) MakeRoom(pod *node.Pod) *Clearance {
	c := clearer{search: newSearch(), node: n, start: n.vacancy(nil), pod: pod}
	for i, tenant := range n.Tenants {
		if tenant.Name != (node.PodName{}) {
			c.candidates = append(c.candidates, i)
		}
	}
	if !c.fits(c.candidates) {
		return nil
	}
	// Clearing one zone, or the whole node, of its largest pods gives a good set, and mostly the best.
	best, needs := c.candidates, c.needs()
	least := c.lowerBound()
	for _, zones := range append([]ZoneSet{n.Zones}, singles(n.Zones)...) {
		if len(best) > least {
			if found := c.largestFirst(zones, needs); len(found) < len(best) {
				best = found
			}
		}
	}
	trials, isFewest := maxTrials, true
	for size := least; size < len(best) && isFewest; size++ {
		eachCombination(c.candidates, size, nil, func(ended []int) bool {
			if trials--; trials < 0 {
				isFewest = false
			} else if c.fits(ended) {
				best = slices.Clone(ended)
			}
			return isFewest && size < len(best)
		})
	}
	clearance := &Clearance{IsFewest: isFewest && !c.isExhausted()}
	for _, i := range best {
		clearance.Pods = append(clearance.Pods, n.Tenants[i].Name)
	}
	slices.SortFunc(clearance.Pods, node.PodName.Compare)
	return clearance
}

type clearer struct {
	*search
	node  *Node
	start *vacancy
	pod   *node.Pod
	// candidates has the indexes of the tenants that have names.
	candidates []int
}

func (c clearer) fits(ended []int) bool {
	return c.answer(c.node.vacancy(ended), c.pod).Verdict == Admitted
}

// needs returns the most that the pod has pinned at once.
func (c clearer) needs() []node.Request {
	return inOrder(peak(c.pod, func(container node.Container) []node.Request { return c.node.pinned(c.pod, container) }))
}

// largestFirst ends pods in the order of how much they give back on some zones, until the pod fits.
// Then it spares those that turn out not to matter.
func (c clearer) largestFirst(zones ZoneSet, needs []node.Request) []int {
	worth, requests := make([]float64, len(c.node.Tenants)), Requests(c.pod)
	for _, i := range c.candidates {
		for _, need := range needs {
			worth[i] += shareOf(c.holds(i, zones, need.Name), need.Count-c.start.freeOn(zones, need.Name))
		}
		for _, free := range c.start.unrequested {
			worth[i] += shareOf(AmountOf(c.node.Tenants[i].Requests, free.Name), AmountOf(requests, free.Name)-free.Count)
		}
	}
	ended := slices.Clone(c.candidates)
	slices.SortStableFunc(ended, func(a, b int) int { return cmp.Compare(worth[b], worth[a]) })
	ended = ended[:sort.Search(len(ended), func(count int) bool { return c.fits(ended[:count]) })]
	for i := len(ended) - 2; i >= 0; i-- {
		if spared := slices.Concat(ended[:i], ended[i+1:]); c.fits(spared) {
			ended = spared
		}
	}
	return ended
}

func shareOf(amount, lacking int64) float64 {
	if lacking <= 0 {
		return 0
	}
	return float64(min(amount, lacking)) / float64(lacking)
}

// holds returns the most of a resource that a tenant's end can give back on some zones.
func (c clearer) holds(tenant int, zones ZoneSet, name corev1.ResourceName) (amount int64) {
	t := &c.node.Tenants[tenant]
	for _, i := range t.CPUs {
		if name == corev1.ResourceCPU && zones.Has(c.node.CPUs[i].Zone) {
			amount += MilliPerCPU
		}
	}
	for _, block := range t.Memory {
		if block.Resource == name && ZonesOf(block.Zones...)&zones != 0 {
			amount += min(block.Bytes, maxAmount)
		}
	}
	for i, count := range t.Devices {
		if pool := c.node.Devices[i]; pool.Resource == name && (pool.Zones&zones != 0 || zones == c.node.Zones) {
			amount += count
		}
	}
	return amount
}

// lowerBound returns a number of pods that must end, judging by the amounts alone.
func (c clearer) lowerBound() int {
	least, requests := max(1, c.fewestOn(c.node.Zones, c.needs())), Requests(c.pod)
	for _, free := range c.start.unrequested {
		if requested := AmountOf(requests, free.Name); requested > 0 {
			least = max(least, c.fewestToCover(requested-free.Count, func(i int) int64 { return AmountOf(c.node.Tenants[i].Requests, free.Name) }))
		}
	}
	if c.node.Policy.Topology != node.SingleNUMANode {
		return least
	}
	for _, container := range c.pod.Containers {
		needs := c.node.pinned(c.pod, container)
		if c.node.Policy.Scope == node.PodScope {
			needs = c.needs()
		}
		onBestZone := math.MaxInt
		for _, zone := range singles(c.node.Zones) {
			onBestZone = min(onBestZone, c.fewestOn(zone, only(needs, c.node.hasZones)))
		}
		least = max(least, min(onBestZone, len(c.candidates)))
	}
	return least
}

func (c clearer) fewestOn(zones ZoneSet, needs []node.Request) (fewest int) {
	for _, need := range needs {
		fewest = max(fewest, c.fewestToCover(need.Count-c.start.freeOn(zones, need.Name), func(i int) int64 { return c.holds(i, zones, need.Name) }))
	}
	return fewest
}

func (c clearer) fewestToCover(lacking int64, gives func(tenant int) int64) (count int) {
	amounts := make([]int64, len(c.candidates))
	for i, tenant := range c.candidates {
		amounts[i] = gives(tenant)
	}
	for slices.Sort(amounts); lacking > 0 && count < len(amounts); count++ {
		lacking -= amounts[len(amounts)-1-count]
	}
	return count
}

func singles(zones ZoneSet) (each []ZoneSet) {
	for zone := range zones.All() {
		each = append(each, ZonesOf(zone))
	}
	return each
}

// eachCombination visits chosen plus each choice of size items. It returns false if visit did.
func eachCombination(items []int, size int, chosen []int, visit func([]int) bool) bool {
	if size == 0 {
		return visit(chosen)
	}
	for i := 0; i+size <= len(items); i++ {
		if !eachCombination(items[i+1:], size-1, append(chosen, items[i]), visit) {
			return false
		}
	}
	return true
}
