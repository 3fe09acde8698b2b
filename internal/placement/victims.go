package placement

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Candidate is a node on which a pod is sure to fit after the end of some victims.
type Candidate struct {
	Node string
	// Victims is empty if the pods that are ending anyway leave enough room.
	Victims []*cluster.Pod
	// Violations counts the victims that a disruption budget does not allow.
	Violations int
}

// Compare puts the better candidate first, by kube-scheduler's rules: the fewest violations of a budget, then the
// lowest priority of the most important victim, and then the fewest victims.
func (c *Candidate) Compare(other *Candidate) int {
	return cmp.Or(
		cmp.Compare(c.Violations, other.Violations),
		cmp.Compare(c.highestPriority(), other.highestPriority()),
		cmp.Compare(len(c.Victims), len(other.Victims)),
	)
}

func (c *Candidate) highestPriority() int64 {
	highest := int64(math.MinInt64)
	for _, victim := range c.Victims {
		highest = max(highest, int64(victim.Priority))
	}
	return highest
}

// Preemptor is a pod that room is to be made for.
type Preemptor struct {
	*Constraints
	Budgets []cluster.Budget
}

// mayEvict is kube-scheduler's rule, and spares the pods that the preemptor wants to be near.
func (p Preemptor) mayEvict(other *cluster.Pod) bool {
	return p.pod.MayPreempt && other.Priority < p.pod.Priority && !p.needs(other)
}

// Victims returns the best choice of victims on a node, or nil if there is none or if the node is in doubt.
func (p Preemptor) Victims(n Node) *Candidate {
	s := p.newSearch(n, p.mayEvict, nil)
	return s.improve(s.estimate())
}

// PodsInTheWay is advice for a pod that cannot preempt: whose end would make room, whatever their priority.
// It leaves out the pod's own siblings, and the pods that a budget protects.
func (p Preemptor) PodsInTheWay(n Node) *Candidate {
	s := p.newSearch(n, func(other *cluster.Pod) bool {
		isSibling := other.Name.Namespace == p.pod.Name.Namespace && other.Workload == p.pod.Workload
		return !isSibling && !p.needs(other) && p.violations([]*cluster.Pod{other}) == 0
	}, nil)
	if best := s.improve(s.estimate()); best != nil && best.Violations == 0 {
		return best
	}
	return nil
}

// Terminating returns the pods that are ending anyway, and whose end a candidate relies on too.
func (n Node) Terminating() []*cluster.Pod { return n.ending(nil) }

func (p Preemptor) violations(victims []*cluster.Pod) int {
	violating := map[*cluster.Pod]bool{}
	for _, budget := range p.Budgets {
		allowed := budget.DisruptionsAllowed
		for _, victim := range victims {
			if victim.Name.Namespace != budget.Namespace || !budget.Selector.Matches(victim.Labels()) {
				continue
			}
			allowed--
			if allowed < 0 {
				violating[victim] = true
			}
		}
	}
	return len(violating)
}

// victimSearch looks for victims on one node.
type victimSearch struct {
	Preemptor
	node Node
	// cleared is the node without the pods that end in any case.
	cleared cluster.Kubelets
	// before has the nominees that get their room first. after has the others of the same priority.
	before, after []*cluster.Pod
	// evictable has the pods to choose from, the most important first.
	evictable, required []*cluster.Pod
}

// newSearch returns nil for a node in doubt. An eviction cannot be undone, so the object must be current and must say
// what each pod holds, and no other pod may be on its way.
func (p Preemptor) newSearch(n Node, mayEnd func(*cluster.Pod) bool, required []*cluster.Pod) *victimSearch {
	if !n.isSettled(p.pod) {
		return nil
	}
	s := &victimSearch{Preemptor: p, node: n}
	for _, nominee := range n.nominees() {
		switch {
		case nominee.Is(p.pod) || nominee.Priority < p.pod.Priority:
		case n.byClaim(nominee, p.pod) < 0:
			s.before = append(s.before, nominee)
		default:
			s.after = append(s.after, nominee)
		}
	}
	ending := n.ending(p.pod)
	for _, pod := range n.Pods {
		switch {
		case pod.Finished() || pod.IsStatic || !mayEnd(pod) || slices.Contains(ending, pod):
		case slices.ContainsFunc(required, pod.Is):
			s.required = append(s.required, pod)
		default:
			s.evictable = append(s.evictable, pod)
		}
	}
	// The later of two pods has less work to lose.
	slices.SortStableFunc(s.evictable, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.BoundAt.Compare(b.BoundAt))
	})
	s.cleared = n.PossibleKubelets().Without(append(ending, s.required...)...)
	return s
}

func (n Node) isSettled(pod *cluster.Pod) bool {
	if !n.Lag().IsCurrent() || !n.Object.NamesPods() || n.Object.KubeletIsRestarting {
		return false
	}
	t := n.turn(pod)
	return !t.isTaken && len(t.onTheirWay) == 0
}

func (s *victimSearch) makeRoom(victims []*cluster.Pod) bool {
	kubelets := predict(s.cleared.Without(victims...), s.before...)
	if judgeAll(kubelets, s.pod).Cause != Fits {
		return false
	}
	return len(s.after) == 0 || !losesRoom(s.after, kubelets, predict(kubelets, s.pod))
}

func (s *victimSearch) candidate(victims []*cluster.Pod) *Candidate {
	victims = slices.Concat(s.required, victims)
	return &Candidate{s.node.Name, victims, s.violations(victims)}
}

// estimate returns a good choice quickly. No victim in it can be spared.
func (s *victimSearch) estimate() *Candidate {
	switch {
	case s == nil:
		return nil
	case s.makeRoom(nil):
		return s.candidate(nil)
	case len(s.evictable) == 0 || !s.makeRoom(s.evictable):
		return nil
	}
	unprotected := slices.DeleteFunc(slices.Clone(s.evictable), func(pod *cluster.Pod) bool {
		return s.violations([]*cluster.Pod{pod}) > 0
	})
	pool := s.evictable
	if len(unprotected) < len(pool) && s.makeRoom(unprotected) {
		pool = unprotected
	}
	// This finds the lowest priority that has to be reached.
	for i := len(pool) - 1; i > 0; i-- {
		if pool[i-1].Priority > pool[i].Priority && s.makeRoom(pool[i:]) {
			pool = pool[i:]
			break
		}
	}
	var best *Candidate
	for _, zone := range s.node.Object.Zones {
		if found := s.candidate(s.reprieve(s.bySizeOn(zone.ID, pool))); best == nil || found.Compare(best) < 0 {
			best = found
		}
	}
	return best
}

// bySizeOn orders pods by how much they hold on a zone, the least first. Sparing them in that order keeps the few
// large ones on that zone.
func (s *victimSearch) bySizeOn(zone int, pods []*cluster.Pod) []*cluster.Pod {
	kubelet := s.node.Kubelet()
	free := kubelet.Free(nil)
	wanted := s.pod.Requests()
	size := map[*cluster.Pod]float64{}
	for _, pod := range pods {
		for _, charge := range free.Charges(slices.IndexFunc(kubelet.AssignedPods, pod.IsAssigned)) {
			amount := float64(charge.Amount)
			if charge.Resource == corev1.ResourceCPU {
				amount *= node.MilliPerCPU
			}
			if want := node.AmountOf(wanted, charge.Resource); charge.Zone == zone && want > 0 {
				size[pod] += min(1, amount/float64(want))
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *cluster.Pod) int { return cmp.Compare(size[a], size[b]) })
}

// reprieve spares each victim in turn that turns out not to be needed, until none is left to spare.
func (s *victimSearch) reprieve(victims []*cluster.Pod) []*cluster.Pod {
	for count := -1; count != len(victims); {
		count = len(victims)
		for i := 0; i < len(victims); {
			if rest := slices.Concat(victims[:i], victims[i+1:]); s.makeRoom(rest) {
				victims = rest
			} else {
				i++
			}
		}
	}
	return victims
}

// maxExhaustive is the number of pods up to which every set of them is tried.
const maxExhaustive = 10

// improve tries every set on a node that has few pods. That finds the best choice, and also the rare one that works
// only if some pod stays, since the kubelet would otherwise put a first container where a later one needs the room.
func (s *victimSearch) improve(best *Candidate) *Candidate {
	if s == nil || len(s.evictable) > maxExhaustive {
		return best
	}
	for set := 1; set < 1<<len(s.evictable); set++ {
		var victims []*cluster.Pod
		for i, pod := range s.evictable {
			if set&(1<<i) != 0 {
				victims = append(victims, pod)
			}
		}
		if found := s.candidate(victims); (best == nil || found.Compare(best) < 0) && s.makeRoom(victims) {
			best = found
		}
	}
	return best
}
