package admission

import (
	"cmp"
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
	c := clearer{search: newBareSearch(), supply: n.supply(supply{}), pod: pod}
	for i, tenant := range n.Tenants {
		if tenant.Name != (node.PodName{}) {
			c.candidates = append(c.candidates, i)
		}
	}
	if !c.fits(c.candidates) {
		return nil
	}
	// Clearing the whole node, or one zone, of its largest pods gives a good set, and mostly the best.
	least := c.lowerBound()
	best := c.largestFirst(n.zones)
	for zone := range n.zones.All() {
		if len(best) <= least {
			break
		}
		if found := c.largestFirst(node.ZonesOf(zone)); len(found) < len(best) {
			best = found
		}
	}
	trials := 0
	for size := least; size < len(best) && trials <= maxTrials; size++ {
		eachCombination(c.candidates, size, nil, func(ended []int) bool {
			trials++
			if c.fits(ended) {
				best = slices.Clone(ended)
			}
			return trials <= maxTrials && size < len(best)
		})
	}
	clearance := &Clearance{IsFewest: trials <= maxTrials && !c.isExhausted()}
	for _, i := range best {
		clearance.Pods = append(clearance.Pods, n.Tenants[i].Name)
	}
	slices.SortFunc(clearance.Pods, node.PodName.Compare)
	return clearance
}

type clearer struct {
	*search
	supply
	pod *node.Pod
	// candidates has the indexes of the tenants that have names.
	candidates []int
}

func (c *clearer) fits(ended []int) bool {
	hasEnded := make([]bool, len(c.Tenants))
	for _, i := range ended {
		hasEnded[i] = true
	}
	return c.admits(c.without(func(i int) bool { return hasEnded[i] }), c.pod)
}

// shortage is how much is lacking of one thing, and how much of it each tenant's end would give back.
type shortage struct {
	lacking int64
	gives   func(tenant int) int64
}

// shortages returns what some zones lack of the needs, and what the Node's allocatable lacks of the pod's requests.
func (c *clearer) shortages(zones node.ZoneSet, needs []node.Request) []shortage {
	var all []shortage
	for _, need := range needs {
		all = append(all, shortage{need.Count - c.freeOn(zones, need.Name), func(i int) int64 { return c.holds(i, zones, need.Name) }})
	}
	for _, request := range c.shortOfAllocatable(c.pod) {
		if c.mayBeLeftToDRA(request.Name) {
			continue
		}
		lacking := request.Count - node.AmountOf(c.unrequested, request.Name)
		all = append(all, shortage{lacking, func(i int) int64 { return node.AmountOf(c.requests[i], request.Name) }})
	}
	return slices.DeleteFunc(all, func(s shortage) bool { return s.lacking <= 0 })
}

// largestFirst ends pods in the order of how much they give back on some zones, until the pod fits.
// Then it spares those that turn out not to matter.
func (c *clearer) largestFirst(zones node.ZoneSet) []int {
	worth := make([]float64, len(c.Tenants))
	for _, s := range c.shortages(zones, c.pinnedAtOnce(c.pod)) {
		for _, i := range c.candidates {
			worth[i] += float64(min(s.gives(i), s.lacking)) / float64(s.lacking)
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

// holds returns the most of a resource that a tenant's end can give back on some zones.
func (c *clearer) holds(tenant int, zones node.ZoneSet, name corev1.ResourceName) (amount int64) {
	share := c.Tenants[tenant].Share
	for _, i := range share.CPUs {
		if name == corev1.ResourceCPU && zones.Has(int(c.CPUs[i].Zone)) {
			amount += node.MilliPerCPU
		}
	}
	for _, block := range share.Memory {
		if c.Memory[block.Stock].Resource == name && block.Zones&zones != 0 {
			amount += block.Bytes
		}
	}
	for _, devices := range share.Devices {
		if stock := c.Devices[devices.Stock]; stock.Resource == name && (stock.Zones&zones != 0 || zones == c.zones) {
			amount += devices.Taken
		}
	}
	return amount
}

// lowerBound returns a number of pods that must end, judging by the amounts alone.
func (c *clearer) lowerBound() int {
	least := max(1, c.fewestToCover(c.zones, c.pinnedAtOnce(c.pod)))
	if c.Policy.Topology != node.SingleNUMANode {
		return least
	}
	for _, container := range c.pod.Containers {
		needs := c.pinned(c.pod, container)
		if c.Policy.Scope == node.PodScope {
			needs = c.pinnedAtOnce(c.pod)
		}
		onBestZone := len(c.candidates)
		for zone := range c.zones.All() {
			onBestZone = min(onBestZone, c.fewestToCover(node.ZonesOf(zone), only(needs, c.hasZones)))
		}
		least = max(least, onBestZone)
	}
	return least
}

func (c *clearer) fewestToCover(zones node.ZoneSet, needs []node.Request) (fewest int) {
	amounts := make([]int64, len(c.candidates))
	for _, s := range c.shortages(zones, needs) {
		for i, tenant := range c.candidates {
			amounts[i] = s.gives(tenant)
		}
		slices.Sort(amounts)
		count := 0
		for s.lacking > 0 && count < len(amounts) {
			count++
			s.lacking -= amounts[len(amounts)-count]
		}
		fewest = max(fewest, count)
	}
	return fewest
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
