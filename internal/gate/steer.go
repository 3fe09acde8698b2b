package gate

import (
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
	// startAfreshAfter gives the scheduler two attempts to go along with a preemption.
	startAfreshAfter = 2 * refusalIsFreshFor
	// schedulerLag is how far the scheduler's cache may be behind the gate's.
	schedulerLag = time.Second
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
	// The scheduler has just ruled out every node, perhaps for a rule that the gate does not know. Only newer room counts.
	if t.pod.FailureReason == corev1.PodReasonUnschedulable && t.justChosen() != "" {
		since := t.chosenAt.Add(-schedulerLag)
		room := t.constraints.FindRoom(r.nodes(func(n *cluster.NodeInfo) bool { return n.ChangedAt.After(since) }))
		t.dueAt = room.ChangesAt
		return room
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
