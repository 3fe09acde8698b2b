package placement

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
)

// DefaultPatience covers the restart of a kubelet, and the start of an exporter on a new node.
const DefaultPatience = 30 * time.Second

// Node is one node at one moment.
type Node struct {
	cluster.NodeView
	Now time.Time
	// Patience is how long to wait for a node's first object, and for a kubelet to admit a pod.
	Patience time.Duration
	// Held has the pods whose bindings this gate is holding for the node.
	Held []*cluster.Pod
	// Assumed has the pods that this gate has just let a scheduler nominate, and that the cache does not show so yet.
	Assumed []*cluster.Pod
}

// Bind decides whether a pod may be bound to the node now.
//
// It trusts no prediction, since the kubelet admits pods that arrive together in the order of their creation. So pods
// take turns: the next is bound once the object or the Pods show that the last was admitted.
func (n Node) Bind(pod *cluster.Pod) Decision {
	d := n.alone(pod)
	if !d.Passes() || !n.TakesTurn(pod) {
		return d
	}
	turn := n.turn(pod)
	switch {
	case turn.isTaken, len(turn.onTheirWay) > 0 && !isSafeInAnyOrder(n.PossibleKubelets(), turn.onTheirWay, pod):
		return Decision{Cause: PodsOnTheirWay, ChangesAt: turn.changesAt}
	case n.displacesNominee(predict(n.PossibleKubelets(), turn.onTheirWay...), turn.onTheirWay, pod):
		return Decision{Cause: Nominated, ChangesAt: n.nomineesChangeAt()}
	}
	return d
}

// Filter decides whether a pod should be sent to the node. It predicts what the pods on their way will take, so that a
// burst spreads over the nodes that will have room.
func (n Node) Filter(pod *cluster.Pod) Decision {
	d := n.alone(pod)
	if !d.Passes() || n.isIdle() || !n.TakesTurn(pod) {
		return d
	}
	turn := n.turn(pod)
	ahead := n.ahead(turn, pod)
	predicted := predict(n.PossibleKubelets(), ahead...)
	d = judgeAll(predicted, pod)
	isStuck := !turn.isTaken && len(turn.onTheirWay) > 0
	switch {
	case !d.Passes(), isStuck && !isSafeInAnyOrder(n.PossibleKubelets(), turn.onTheirWay, pod):
		return Decision{Cause: PodsOnTheirWay, ChangesAt: turn.changesAt}
	case n.displacesNominee(predicted, ahead, pod):
		return Decision{Cause: Nominated, ChangesAt: n.nomineesChangeAt()}
	case len(ahead)+len(n.nomineesBefore(pod)) > 0:
		d.Score = min(d.Score, busyScore)
	}
	return d
}

// isIdle spares most nodes of a large cluster the predictions.
func (n Node) isIdle() bool {
	isUnbound := func(pod *cluster.Pod) bool { return pod != nil && pod.NodeName == "" }
	return len(n.Lag().Unaccounted)+len(n.Held)+len(n.Assumed)+len(n.Nominees) == 0 &&
		!slices.ContainsFunc(n.ReservedPods, isUnbound) && !isUnbound(n.NextPod)
}

// ahead returns the pods that will probably be admitted before this one.
func (n Node) ahead(t turn, pod *cluster.Pod) []*cluster.Pod {
	ahead := slices.Clone(t.onTheirWay)
	for _, held := range n.Held {
		if !held.Is(pod) && held.Priority >= pod.Priority && !slices.ContainsFunc(ahead, held.Is) {
			ahead = append(ahead, held)
		}
	}
	return ahead
}

// alone judges a pod as if no other were on its way.
func (n Node) alone(pod *cluster.Pod) Decision {
	// The exporter or a device plugin may need such a pod in order to start, as they need the network's.
	isEssential := pod.IsOfDaemonSet || pod.IsCritical()
	if cause := n.Unjudged(); cause != "" {
		return n.withoutObject(cause, pod, isEssential)
	}
	if !isEssential && n.KubeletIsRestarting(n.Now, n.Patience) && n.TakesTurn(pod) {
		return Decision{Cause: Restarting, ChangesAt: n.Now.Add(n.Patience)}
	}
	d := judgeAll(n.PossibleKubelets(), pod)
	if d.Cause == ZonesUnknown && isEssential {
		return Decision{Cause: ObjectObsolete}
	}
	return d
}

func (n Node) withoutObject(cause Cause, pod *cluster.Pod, isEssential bool) Decision {
	switch {
	case cause == UnknownNode:
		return Decision{Cause: cause}
	case pod.InvalidAlignment != "":
		return Decision{Cause: InvalidAnnotation}
	case cause == NewNode && !isEssential:
		return Decision{Cause: cause, ChangesAt: n.Lag().DueSince.Add(n.Patience)}
	case pod.RequiresAlignment:
		return Decision{Cause: NotAligned}
	case cause == NewNode:
		return Decision{Cause: ObjectMissing}
	}
	return Decision{Cause: cause}
}

// Unjudged returns why nothing is known of the node's zones, or "".
func (n Node) Unjudged() Cause {
	switch lag := n.Lag(); {
	case lag.HasObject():
		return ""
	case !n.Exists():
		return UnknownNode
	case n.Now.Sub(lag.DueSince) < n.Patience:
		return NewNode
	case lag.IsMissing:
		return ObjectMissing
	}
	return ObjectObsolete
}

// IsSilent tells whether the node's object is behind its Pods, and has not been written for longer than the patience.
func (n Node) IsSilent() bool {
	return n.Lag().HasObject() && !n.Lag().IsCurrent() && n.Now.Sub(n.WrittenAt()) > n.Patience
}

// TakesTurn tells whether the pod's fate depends on what others get before it.
func (n Node) TakesTurn(pod *cluster.Pod) bool {
	return n.Lag().HasObject() && n.Kubelet().Aligns(&pod.Pod)
}

// Explain gives the message for a cause that keeps the pod off, with the numbers behind it.
func (n Node) Explain(cause Cause, pod *cluster.Pod) string {
	kubelet := n.Kubelet()
	if n.Lag().HasObject() && len(n.PossibleKubelets()) > 0 {
		kubelet = n.PossibleKubelets()[0]
	}
	detail := ""
	switch {
	case cause == NotAligned && !n.Lag().HasObject():
		detail = "nothing is known of the node's zones"
	case cause.IsLackOfRoom() || cause == InvalidAnnotation:
		detail = Describe(kubelet, &pod.Pod, explain.Describe(kubelet.Admit(&pod.Pod))).Detail
	}
	return Refusal(cause, n.Name, detail)
}
