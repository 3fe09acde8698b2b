package gate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// The gate may evict for a steered pod only on a node that the scheduler has just chosen for it. It learns of such a choice
// when the webhook refuses the pod's binding, or a victim that the scheduler has picked for the pod.

// steerToVictims preempts on the node that the scheduler has chosen, if no other has better victims. Otherwise it
// nominates that other, and evicts there only once the scheduler has tried to bind the pod to it.
func (r *round) steerToVictims(ctx context.Context, t task, refusedOn string) (isHandled bool, err error) {
	if !r.outranksAny(t.pod) {
		return false, nil
	}
	nodes := slices.DeleteFunc(r.nodes(anyNode), func(n placement.Node) bool { return n.IsFullFor(t.pod) })
	moveToFront(nodes, t.pod.NominatedNode)
	moveToFront(nodes, refusedOn)
	preemptor, err := r.preemptor(ctx, t.constraints)
	if err != nil {
		return true, err
	}
	best := preemptor.BestCandidate(nodes)
	if best == nil {
		// The scheduler starts no preemption of its own while some node's totals suffice, and never tries a full node.
		best = preemptor.BestCandidate(r.nodesProvenRight(t))
		if best == nil {
			return false, nil
		}
		return true, r.beginPreemption(ctx, t.pod, best)
	}
	if here := preemptor.BestCandidate([]placement.Node{r.node(refusedOn)}); here != nil && here.Compare(best) <= 0 {
		best = here
	}
	switch best.Node {
	case t.justChosen():
		return true, r.beginPreemption(ctx, t.pod, best)
	// The gate that has refused the pod goes on from here.
	case refusedOn:
		return true, nil
	}
	err = r.nominate(ctx, t.pod, best.Node, "")
	if err == nil && best.Node != t.pod.NominatedNode {
		r.api.Event(t.pod, "Nominated", placement.Signature+"nominated "+best.Node+", where preemption would make room in a zone")
	}
	return true, err
}

// preemptInsteadOfScheduler is for a pod whose scheduler has chosen victims. If the webhook has refused those, the gate
// chooses others.
func (r *round) preemptInsteadOfScheduler(ctx context.Context, t task, isDue, isOverdue bool) error {
	switch isRefused := t.justChosen() != ""; {
	case !isRefused && !placement.ShowsRefusedVictim(t.pod):
		return nil
	// The gate that refused the victim has ended, or has been in doubt for long. Only a new attempt can help now.
	case !isRefused && isOverdue:
		return r.wake(ctx, t)
	case !isRefused:
		t.dueAt = cmp.Or(t.dueAt, time.Now().Add(refusalIsFreshFor))
		return nil
	case !isDue && !isOverdue:
		return nil
	}
	constraints, err := r.steeringConstraints(ctx, t.pod)
	if err != nil {
		return err
	}
	t.constraints = constraints
	t.wakes = 0
	room := r.findRoom(t, isOverdue)
	t.dueAt = time.Now().Add(tick)
	if !r.Preempts || !constraints.NeedsPreemption(room) {
		return nil
	}
	preemptor, err := r.preemptor(ctx, constraints)
	if err != nil {
		return err
	}
	if best := preemptor.BestCandidate(r.nodesProvenRight(t)); best != nil {
		return r.beginPreemption(ctx, t.pod, best)
	}
	return nil
}

// noteChoice takes the node that the scheduler has chosen from the pod's status, if a refusal by this gate confirms it.
// It tells whether that refusal is a new one.
func (r *round) noteChoice(t task, refusedOn string) (isNew bool) {
	chosen, at := t.refusedOn, t.refusedAt
	if refusedOn == "" {
		chosen = placement.SchedulersCandidate(t.pod)
		at = r.waiting.lastRefusedVictim(chosen)
	}
	switch {
	case !at.IsZero() && (refusedOn == chosen || refusedOn == "" && !placement.MayConflictOn(r.cache.NodeInfo(chosen), t.pod)):
		isNew = chosen != t.chosen || !at.Equal(t.chosenAt)
		t.chosen = chosen
		t.chosenAt = at
	// The scheduler has tried again. Its earlier choice counts only for a preemption that has begun because of it.
	case t.pod.Preemption == "":
		t.chosen = ""
	}
	return isNew
}

// justChosen returns "" if the scheduler's last choice is too old to evict by.
func (t task) justChosen() string {
	if time.Since(t.chosenAt) >= refusalIsFreshFor {
		return ""
	}
	return t.chosen
}

// isProvenRight tells whether the scheduler's last choice, if there is one, allows evictions on a node.
func (r *round) isProvenRight(t task, n *cluster.NodeInfo) bool {
	chosen := t.justChosen()
	return chosen != "" && (n.Name == chosen || t.constraints.IsInterchangeable(r.cache.NodeInfo(chosen), n))
}

func (r *round) nodesProvenRight(t task) []placement.Node {
	nodes := r.nodes(func(n *cluster.NodeInfo) bool { return r.isProvenRight(t, n) })
	moveToFront(nodes, t.chosen)
	return nodes
}

// moveToFront has a node win against others whose victims are as good.
func moveToFront(nodes []placement.Node, name string) {
	if i := slices.IndexFunc(nodes, func(n placement.Node) bool { return n.Name == name }); i >= 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
}
