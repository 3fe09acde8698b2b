package placement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// LongestHold is how long a binding waits for its turn. A scheduler gives an extender 5 s by default, so this leaves
// time for the last requests to the API server.
const LongestHold = 3 * time.Second

// next returns the urgent pod that some gate has announced for the node, or nil.
func (n Node) next() *cluster.Pod {
	if n.NextPod == nil || n.NextPod.NodeName != "" || !n.Now.Before(n.Reservations.Next.SeenAt.Add(LongestHold)) {
		return nil
	}
	return n.NextPod
}

func (n Node) nomineesChangeAt() time.Time {
	if n.next() == nil {
		return time.Time{}
	}
	return n.Reservations.Next.SeenAt.Add(LongestHold)
}

// nominees returns every waiting pod that has a claim on the node, in the order of their claims.
func (n Node) nominees() []*cluster.Pod {
	nominees := slices.Concat(n.Assumed, n.Nominees)
	if next := n.next(); next != nil {
		nominees = append(nominees, next)
	}
	slices.SortStableFunc(nominees, n.byClaim)
	seen := sets.New[types.UID]()
	return slices.DeleteFunc(nominees, func(nominee *cluster.Pod) bool {
		isRepeated := seen.Has(nominee.Metadata.UID)
		seen.Insert(nominee.Metadata.UID)
		return isRepeated
	})
}

// byClaim orders nominees by priority. Among equals, a pod for which others are evicted here goes first, and then the oldest.
func (n Node) byClaim(a, b *cluster.Pod) int {
	preemptsHere := a.Preemption.Node() == n.Name
	if a.Priority != b.Priority || preemptsHere == (b.Preemption.Node() == n.Name) {
		return cluster.ByPriority(a, b)
	}
	if preemptsHere {
		return -1
	}
	return 1
}

// nomineesBefore returns those whose claim is stronger than the pod's. As in kube-scheduler, a nominee counts against
// pods of no higher priority. Of two nominees of one priority only one counts against the other, or both would wait.
func (n Node) nomineesBefore(pod *cluster.Pod) []*cluster.Pod {
	nominees := n.nominees()
	if own := slices.IndexFunc(nominees, pod.Is); own >= 0 {
		return nominees[:own]
	}
	return slices.DeleteFunc(nominees, func(nominee *cluster.Pod) bool { return nominee.Priority < pod.Priority })
}

// ending returns the node's pods that are terminating, or about to be evicted for a nominee other than except.
func (n Node) ending(except *cluster.Pod) (ending []*cluster.Pod) {
	nominees := slices.DeleteFunc(n.nominees(), func(nominee *cluster.Pod) bool { return nominee.Is(except) })
	for _, pod := range n.Pods {
		evicts := func(nominee *cluster.Pod) bool { return nominee.Preemption.HasVictim(pod.Metadata.UID) }
		if !pod.Finished() && (pod.IsTerminating || slices.ContainsFunc(nominees, evicts)) {
			ending = append(ending, pod)
		}
	}
	return ending
}

// displacesNominee tells whether the pod would take the room that a nominee is waiting for. The scheduler keeps that
// room on the node as a whole, but knows nothing of zones. counted has the pods that are in the states already.
func (n Node) displacesNominee(kubelets cluster.Kubelets, counted []*cluster.Pod, pod *cluster.Pod) bool {
	nominees := slices.DeleteFunc(n.nomineesBefore(pod), func(nominee *cluster.Pod) bool {
		return slices.ContainsFunc(counted, nominee.Is)
	})
	if len(nominees) == 0 {
		return false
	}
	ending := n.ending(nil)
	return losesRoom(nominees, kubelets.Without(ending...), predict(kubelets, pod).Without(ending...))
}

// losesRoom tells whether one of some nominees, taken in turn, fits without a certain pod and does not fit with it.
func losesRoom(nominees []*cluster.Pod, without, with cluster.Kubelets) bool {
	for _, nominee := range nominees {
		if judgeAll(without, nominee).Passes() && !judgeAll(with, nominee).Passes() {
			return true
		}
		without = predict(without, nominee)
		with = predict(with, nominee)
	}
	return false
}

// IsWorthHolding tells whether the next moments may well bring a binding a better answer.
func (n Node) IsWorthHolding(cause Cause, pod *cluster.Pod) bool {
	if cause.IsLackOfRoom() {
		// The scheduler may hear of a victim's end before the gate does.
		ending := n.ending(nil)
		return n.Lag().HasObject() && len(ending) > 0 && judgeAll(n.PossibleKubelets().Without(ending...), pod).Passes()
	}
	return cause == PodsOnTheirWay || cause == ZonesUnknown || cause == NewNode || cause == Restarting
}
