package advice

import (
	"cmp"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/combinations"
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
func MakeRoom(n *admission.Node, pod *node.Pod) *Clearance {
	c := victimSearch{Trials: admission.NewTrials(), Node: n, pod: pod}
	for i, assigned := range n.AssignedPods {
		if assigned.Name != (node.PodName{}) {
			c.candidates = append(c.candidates, i)
		}
	}
	if !c.fits(c.candidates) {
		return nil
	}
	// Ending the largest pods of the whole node, or of one zone, gives a good set, and mostly the best. The exhaustive
	// search below then only has to look for a smaller one.
	least := c.lowerBound()
	best := c.largestFirst(n.Zones())
	for zone := range n.Zones().All() {
		if len(best) <= least {
			break
		}
		if found := c.largestFirst(node.ZonesOf(zone)); len(found) < len(best) {
			best = found
		}
	}
	trials := 0
	for size := least; size < len(best) && trials <= maxTrials; size++ {
		combinations.Each(c.candidates, size, func(ended []int) bool {
			trials++
			if c.fits(ended) {
				best = slices.Clone(ended)
			}
			return trials <= maxTrials && size < len(best)
		})
	}
	clearance := &Clearance{IsFewest: trials <= maxTrials && !c.AreExhausted()}
	for _, i := range best {
		clearance.Pods = append(clearance.Pods, n.AssignedPods[i].Name)
	}
	slices.SortFunc(clearance.Pods, node.PodName.Compare)
	return clearance
}

type victimSearch struct {
	admission.Trials
	*admission.Node
	pod *node.Pod
	// candidates has the indexes of the assigned pods that may be chosen. Those without a name may not.
	candidates []int
}

func (c *victimSearch) fits(ended []int) bool {
	hasEnded := make([]bool, len(c.AssignedPods))
	for _, i := range ended {
		hasEnded[i] = true
	}
	return c.Admits(c.WithoutIndexes(func(i int) bool { return hasEnded[i] }), c.pod)
}

// shortage is how much is lacking of one resource, and how much of it the end of each pod would give back.
type shortage struct {
	lacking int64
	gives   func(podIndex int) int64
}

// shortages returns what some zones lack of the needs, and what the Node's allocatable lacks of the pod's requests.
func (c *victimSearch) shortages(zones node.ZoneSet, needs []node.Request) []shortage {
	var all []shortage
	for _, need := range needs {
		all = append(all, shortage{need.Count - c.AvailableOn(zones, need.Name), func(i int) int64 { return c.holds(i, zones, need.Name) }})
	}
	for _, lack := range c.Lacks(c.pod) {
		unrequested, _ := c.Unrequested(lack.Name)
		lacking := node.AmountOf(c.pod.Requests(), lack.Name) - unrequested
		all = append(all, shortage{lacking, func(i int) int64 { return requestOf(c.AssignedPods[i], lack.Name) }})
	}
	return slices.DeleteFunc(all, func(s shortage) bool { return s.lacking <= 0 })
}

func requestOf(assigned node.AssignedPod, name corev1.ResourceName) int64 {
	if assigned.Pod == nil {
		return 0
	}
	return node.AmountOf(assigned.Pod.Requests(), name)
}

// largestFirst ends pods in the order of how much they give back on some zones, until the pod fits.
// Then it spares those that turn out not to matter.
func (c *victimSearch) largestFirst(zones node.ZoneSet) []int {
	worth := make([]float64, len(c.AssignedPods))
	for _, s := range c.shortages(zones, c.AllocatedAtOnce(c.pod)) {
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

// holds returns the most of a resource that a pod's end can give back on some zones.
func (c *victimSearch) holds(podIndex int, zones node.ZoneSet, name corev1.ResourceName) (amount int64) {
	share := c.AssignedPods[podIndex].Share
	for _, i := range share.CPUs {
		if name == corev1.ResourceCPU && zones.Has(int(c.CPUs[i].Zone)) {
			amount += node.MilliPerCPU
		}
	}
	for _, block := range share.Memory {
		if c.Memory[block.Kind].Resource == name && block.Zones&zones != 0 {
			amount += block.Bytes
		}
	}
	for _, devices := range share.Devices {
		if kind := c.Devices[devices.Kind]; kind.Resource == name && (kind.Zones&zones != 0 || zones == c.Zones()) {
			amount += devices.Taken
		}
	}
	return amount
}

// lowerBound returns a number of pods that must end, judging by the amounts alone.
func (c *victimSearch) lowerBound() int {
	least := max(1, c.fewestToCover(c.Zones(), c.AllocatedAtOnce(c.pod)))
	if c.Policy.Topology != node.SingleNUMANode {
		return least
	}
	for _, container := range c.pod.Containers {
		needs := c.AllocatedOnZones(c.pod, container)
		if c.Policy.Scope == node.PodScope {
			needs = c.pod.Peak(func(each node.Container) []node.Request { return c.AllocatedOnZones(c.pod, each) })
		}
		onBestZone := len(c.candidates)
		for zone := range c.Zones().All() {
			onBestZone = min(onBestZone, c.fewestToCover(node.ZonesOf(zone), needs))
		}
		least = max(least, onBestZone)
	}
	return least
}

func (c *victimSearch) fewestToCover(zones node.ZoneSet, needs []node.Request) (fewest int) {
	amounts := make([]int64, len(c.candidates))
	for _, s := range c.shortages(zones, needs) {
		for i, candidate := range c.candidates {
			amounts[i] = s.gives(candidate)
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
