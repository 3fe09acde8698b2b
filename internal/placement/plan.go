package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// Room is the result of a search for a node that takes a pod as it is.
type Room struct {
	// Node is empty if none does.
	Node string
	Decision
	// Doubtful names a node, if there is any, that may turn out to have room in a moment.
	Doubtful string
}

// IsInDoubt tells that nobody should be evicted yet.
func (r Room) IsInDoubt() bool { return r.Doubtful != "" }

// givenUpAfter is how often the scheduler must have passed over a nominated node before its room counts for nothing.
// Once can be chance, since the scheduler may have begun its attempt before it saw the nomination.
const givenUpAfter = 2

// FindRoom returns the best of some nodes for a waiting pod. A nomination that still holds stays.
// Its ChangesAt is when time alone may give another answer.
func (c *Constraints) FindRoom(nodes []Node) Room {
	var best Room
	var changesAt time.Time
	for _, n := range nodes {
		if !c.allows(n.NodeInfo) {
			continue
		}
		d := n.Filter(c.pod)
		changesAt = backoff.Earliest(changesAt, d.ChangesAt)
		if d.Cause == NewNode || d.Cause == Restarting || d.Cause == PodsOnTheirWay {
			best.Doubtful = n.Name
		}
		if !d.Passes() || d.Cause != Fits && !n.Kubelet().HasAllocatableFor(&c.pod.Pod) {
			continue
		}
		// Other nominees count on the end of the pod's victims, so the room that it has without that may be theirs.
		if len(n.RunningVictims(c.pod)) > 0 {
			continue
		}
		// Two nominees for which the totals do not suffice would keep each other out in the scheduler.
		if c.IsSteered && n.Name != c.pod.Preemption.Node() && len(n.Nominees) > 0 && n.IsFullFor(c.pod) {
			continue
		}
		if n.Name == c.pod.Nomination() && !c.hasGivenUp(n.Name) {
			return Room{Node: n.Name, Decision: d}
		}
		// Among the nodes that the scheduler has passed over, each gets its turn again.
		order := cmp.Or(cmp.Compare(c.pod.TimesPassedOver(n.Name), c.pod.TimesPassedOver(best.Node)), cmp.Compare(best.Score, d.Score))
		if best.Node == "" || order < 0 {
			best.Node = n.Name
			best.Decision = d
		}
	}
	best.ChangesAt = changesAt
	return best
}

func (c *Constraints) hasGivenUp(nodeName string) bool {
	return c.IsSteered && nodeName != c.pod.NominatedNode && c.pod.TimesPassedOver(nodeName) >= givenUpAfter
}

// NeedsPreemption tells whether a search for room has left no doubt that the pod has nowhere to go.
func (c *Constraints) NeedsPreemption(room Room) bool {
	return c.pod.MayPreempt && !room.IsInDoubt() && (room.Node == "" || c.hasGivenUp(room.Node))
}

// enoughCandidates is where the search ends in a large cluster, as kube-scheduler's does.
const enoughCandidates = 100

// fewNodes is up to how many there is time to search each one exhaustively, if the estimates have found nothing.
const fewNodes = 4

// BestCandidate chooses the node and the victims among the nodes that the pod may go to, or returns nil.
// Of equal candidates it takes the first.
func (p Preemptor) BestCandidate(nodes []Node) *Candidate {
	return p.best(nodes, func(n Node) *victimSearch {
		if !p.allows(n.NodeInfo) || p.hasGivenUp(n.Name) {
			return nil
		}
		return p.newSearch(n, p.mayEvict, nil)
	})
}

// Revise is BestCandidate for the nodes on which a scheduler proposes victims of its own, by node name. It chose
// them with no regard to zones, so they are kept only where it may have had another reason than their requests.
func (p Preemptor) Revise(nodes []Node, proposed map[string][]*cluster.Pod) *Candidate {
	return p.best(nodes, func(n Node) *victimSearch {
		required := slices.DeleteFunc(slices.Clone(proposed[n.Name]), func(victim *cluster.Pod) bool { return !mayConflict(p.pod, victim) })
		if slices.ContainsFunc(required, func(victim *cluster.Pod) bool { return victim.IsStatic || !p.mayEvict(victim) }) {
			return nil
		}
		return p.newSearch(n, p.mayEvict, required)
	})
}

func (p Preemptor) best(nodes []Node, searchOn func(Node) *victimSearch) *Candidate {
	type ranked struct {
		node   *Node
		lowest int64
	}
	var order []ranked
	for i := range nodes {
		if lowest := lowestPriority(nodes[i], p.pod); lowest < int64(p.pod.Priority) {
			order = append(order, ranked{&nodes[i], lowest})
		}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.lowest, b.lowest) })
	var best *Candidate
	var bestSearch *victimSearch
	found := 0
	for _, next := range order {
		isUnbeatable := best != nil && best.Violations == 0 && len(best.Victims) <= 1 && best.highestPriority() <= next.lowest
		if isUnbeatable || found >= enoughCandidates && best.Violations == 0 {
			break
		}
		s := searchOn(*next.node)
		if candidate := s.estimate(); candidate != nil {
			found++
			if best == nil || candidate.Compare(best) < 0 {
				best = candidate
				bestSearch = s
			}
		}
	}
	if best == nil && len(order) <= fewNodes {
		for _, next := range order {
			best = cmp.Or(best, searchOn(*next.node).improve(nil))
		}
	}
	return bestSearch.improve(best)
}

// lowestPriority is the best that a node's victims can be. It needs none if enough is ending there anyway.
func lowestPriority(n Node, preemptor *cluster.Pod) int64 {
	lowest := int64(math.MaxInt64)
	lowestShared := lowest
	for _, pod := range n.Pods {
		switch {
		case pod.Finished():
		case pod.IsTerminating:
			return math.MinInt64
		case pod.MayHold():
			lowest = min(lowest, int64(pod.Priority))
		default:
			lowestShared = min(lowestShared, int64(pod.Priority))
		}
	}
	// Pods that hold no zone are victims only on a node that is full as a whole, or for the scheduler's own reasons.
	own := int64(preemptor.Priority)
	if lowestShared < min(lowest, own) && (lowest >= own || !n.Kubelet().HasAllocatableFor(&preemptor.Pod)) {
		return lowestShared
	}
	return lowest
}

// Resume returns the victims that a preemption which has begun on a node still needs. It adds none.
// It returns nil while the node is in doubt. It also does if the pod would not fit after the end of all of them, as
// when a more urgent pod took the room, and then isFutile is set.
func (p Preemptor) Resume(n Node) (needed *Candidate, isFutile bool) {
	if !p.allows(n.NodeInfo) || !n.Lag().HasObject() {
		return nil, true
	}
	s := p.newSearch(n, func(other *cluster.Pod) bool {
		return p.mayEvict(other) && p.pod.Preemption.HasVictim(other.Metadata.UID)
	}, nil)
	if s == nil {
		return nil, false
	}
	needed = s.improve(s.estimate())
	// The younger nominees must then look elsewhere.
	if needed == nil {
		s.after = nil
		needed = s.improve(s.estimate())
	}
	return needed, needed == nil
}

// RunningVictims returns the pods that a preemption on this node names, and that nobody has evicted yet.
func (n Node) RunningVictims(preemptor *cluster.Pod) (victims []*cluster.Pod) {
	if preemptor.Preemption.Node() != n.Name {
		return nil
	}
	for _, pod := range n.Pods {
		if preemptor.Preemption.HasVictim(pod.Metadata.UID) && !pod.IsTerminating && !pod.Finished() {
			victims = append(victims, pod)
		}
	}
	return victims
}

// Narrowed returns a pod's preemption without the running victims that it turns out not to need. Other nominees take
// every victim that is named to be ending, and would wait for these for ever.
func (n Node) Narrowed(preemptor *cluster.Pod, needed *Candidate) cluster.Preemption {
	if len(needed.Victims) == len(n.RunningVictims(preemptor)) {
		return preemptor.Preemption
	}
	evicted := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *cluster.Pod) bool {
		return !pod.IsTerminating || !preemptor.Preemption.HasVictim(pod.Metadata.UID)
	})
	return cluster.NewPreemption(n.Name, slices.Concat(evicted, needed.Victims))
}

// MayConflictOn tells whether the scheduler may need some pod of a node to end for a reason other than room.
func MayConflictOn(n *cluster.NodeInfo, pod *cluster.Pod) bool {
	return slices.ContainsFunc(n.Pods, func(other *cluster.Pod) bool { return mayConflict(pod, other) })
}

// mayConflict tells whether another pod can keep a pod off its node by something other than its requests.
func mayConflict(pod, other *cluster.Pod) bool {
	return other.HasAntiAffinity || pod.HasAntiAffinity || pod.HasHostPort && other.HasHostPort || pod.HasClaim && other.HasClaim ||
		len(pod.Spec.TopologySpreadConstraints) > 0 && pod.Name.Namespace == other.Name.Namespace
}

// FitsAfter tells whether the scheduler's own victims would do. On a node that cannot be judged, it has its way.
func (n Node) FitsAfter(victims []*cluster.Pod, pod *cluster.Pod) bool {
	if n.Unjudged() != "" {
		return n.alone(pod).Passes()
	}
	cleared := predict(n.PossibleKubelets(), n.turn(pod).onTheirWay...).Without(append(n.ending(pod), victims...)...)
	return judgeAll(predict(cleared, n.nomineesBefore(pod)...), pod).Cause == Fits
}
