package gate

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	// refusalIsFreshFor is a little longer than the scheduler's longest backoff.
	refusalIsFreshFor = 15 * time.Second
	// searchAgainAfter spaces out the searches of all nodes for a pod that fits none. The changes are followed anyway.
	searchAgainAfter = time.Minute
)

// steer looks after a pod whose scheduler knows nothing of zones. That scheduler tries a pod's nominated node first,
// and clears the nomination each time that it records a refused binding.
//
// Anyone can send the webhook a request, so nothing is done for a pod unless its own status shows the refusal.
func (r *round) steer(ctx context.Context, t task, isOverdue bool) error {
	pod := t.pod
	refusedOn := ""
	if pod.FailureReason == corev1.PodReasonSchedulerError {
		refusedOn = placement.RefusedNode(pod.FailureMessage)
	}
	isNewChoice := r.noteChoice(t, refusedOn)
	if pod.Preemption == "" && placement.SchedulersCandidate(pod) != "" {
		return r.preemptInsteadOfScheduler(ctx, t, isNewChoice || t.isDue, isOverdue)
	}
	if refusedOn == "" && pod.Preemption == "" {
		t.foundNoRoomAt = time.Time{}
		// The scheduler's own filters have left no node, and a nomination is then its own affair. But it never clears
		// that of a pod which may not preempt.
		if pod.FailureReason == corev1.PodReasonUnschedulable && !pod.MayPreempt {
			return r.nominate(ctx, pod, "", "")
		}
		return nil
	}
	if !t.isDue && !isNewChoice && !isOverdue && !r.hasNewsForSteering(t) {
		return nil
	}
	constraints, err := r.steeringConstraints(ctx, pod)
	if err != nil {
		return err
	}
	t.constraints = constraints
	room := r.findRoom(t, isOverdue)
	t.doubtful = ""
	if r.Preempts && r.outranksAny(pod) {
		t.doubtful = room.Doubtful
	}
	needsPreemption := r.Preempts && constraints.NeedsPreemption(room)
	switch {
	case pod.Preemption != "" && room.Node == pod.Preemption.Node():
		return r.nominate(ctx, pod, room.Node, pod.Preemption)
	case pod.Preemption != "" && (room.Node == "" || needsPreemption || refusedOn == ""):
		return r.resumePreemption(ctx, t, needsPreemption && r.isProvenRight(t, r.cache.NodeInfo(pod.Preemption.Node())))
	case needsPreemption:
		if isHandled, err := r.steerToVictims(ctx, t, refusedOn); isHandled {
			return err
		}
	}
	if room.Node == "" && pod.NominatedNode != "" {
		// Another gate, which has seen more or less, may have made this nomination, and may make it again at once.
		if again := t.withdrawnAt.Add(wakeGap); time.Now().Before(again) {
			t.dueAt = again
			return nil
		}
		t.withdrawnAt = time.Now()
	}
	err = r.nominate(ctx, pod, room.Node, "")
	if err == nil && room.Node != "" && room.Node != pod.NominatedNode {
		r.api.Event(pod, "Nominated", placement.Signature+"nominated "+room.Node+", where a zone has room")
	}
	return err
}

// hasNewsForSteering tells whether a change has given the pod room, may have taken away the room that it had, or may
// have ended the doubt that holds up its preemption.
func (r *round) hasNewsForSteering(t task) bool {
	changed := r.changed(t.checkedAt, anyNode)
	if slices.ContainsFunc(changed, func(n placement.Node) bool { return n.Name == t.pod.Nomination() || n.Name == t.doubtful }) {
		return true
	}
	if t.constraints == nil {
		return true
	}
	room := t.constraints.FindRoom(changed)
	t.dueAt = backoff.Earliest(t.dueAt, room.ChangesAt)
	return room.Node != "" && (t.pod.NominatedNode == "" || !t.foundNoRoomAt.IsZero())
}

// findRoom looks at all nodes only if it has to. The scheduler tries a pod that fits nowhere every ten seconds.
func (r *round) findRoom(t task, isOverdue bool) placement.Room {
	if nomination := t.pod.Nomination(); nomination != "" {
		room := t.constraints.FindRoom([]placement.Node{r.node(nomination)})
		if room.Node != "" && room.Node == t.pod.NominatedNode {
			return room
		}
	}
	dependsOnOthers := t.pod.Spec.Affinity != nil || t.pod.HasClaim
	if !isOverdue && !dependsOnOthers && time.Since(t.foundNoRoomAt) < searchAgainAfter && !r.outranksAny(t.pod) {
		room := t.constraints.FindRoom(r.changed(t.checkedAt, anyNode))
		if room.Node == "" && !room.IsInDoubt() {
			t.dueAt = backoff.Earliest(t.dueAt, room.ChangesAt)
			return room
		}
	}
	room := t.constraints.FindRoom(r.nodes(anyNode))
	t.foundNoRoomAt = time.Time{}
	if room.Node == "" {
		t.foundNoRoomAt = r.began
	}
	t.dueAt = room.ChangesAt
	return room
}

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
	t.dueAt = time.Now().Add(tick)
	if !r.Preempts || !constraints.NeedsPreemption(constraints.FindRoom(r.nodes(anyNode))) {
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
	case !at.IsZero() && (refusedOn == "" || refusedOn == chosen):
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
