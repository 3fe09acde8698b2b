package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	// A scheduler can miss a change that comes while it is setting the pod aside, so one that does not ask again is
	// woken once more. It does not ask either if its own filters now leave no node.
	mostWakes = 2
	wakeGap   = 2 * time.Second
	// filterIsFreshFor is how long the scheduler's word stands that some nodes are right in all but their zones.
	filterIsFreshFor = 3 * time.Second
)

// attendToFiltered looks after a pod that the extender's filter left no node. Its scheduler does not watch the objects,
// so the gate wakes the pod when a node has room, or when the reason in its last event is out of date.
func (r *round) attendToFiltered(ctx context.Context, t task, isOverdue bool) error {
	if t.filter == nil && t.proposedAt.IsZero() {
		return r.attendToAdopted(ctx, t, isOverdue)
	}
	filter := cmp.Or(t.filter, &filterResult{at: t.proposedAt})
	since := t.checkedAt
	if t.filter != t.attended.filter || !t.proposedAt.Equal(t.attended.proposedAt) {
		since = backoff.Latest(filter.at, t.proposedAt.Add(-answerWithin))
		t.wakes = 0
		t.dueAt = filter.changesAt
	}
	nodes := r.changed(since, filter.nodes.has)
	if isOverdue {
		nodes = r.nodes(filter.nodes.has)
	}
	if filter.hasUnknownNode || r.hasNewsAmong(t, nodes, filter) {
		return r.wake(ctx, t)
	}
	return r.preemptForFiltered(ctx, t, filter, since, isOverdue)
}

// attendToAdopted wakes a pod that an earlier gate refused, so that the filter hears of it again.
func (r *round) attendToAdopted(ctx context.Context, t task, isOverdue bool) error {
	switch {
	case !r.HasExtender || !wasFiltered(t.pod) && t.pod.SchedulerName != cmp.Or(r.SchedulerName, t.pod.SchedulerName):
		r.waiting.giveUp(t)
		return nil
	case !t.isDue && !isOverdue:
		return nil
	case t.pod.Preemption != "":
		if err := r.resumePreemption(ctx, t, false); err != nil {
			return err
		}
	case t.pod.FailureReason != corev1.PodReasonUnschedulable:
		r.waiting.giveUp(t)
		return nil
	}
	return r.wake(ctx, t)
}

// hasNewsAmong lets no more pods be woken for a node than it has room for.
func (r *round) hasNewsAmong(t task, nodes []placement.Node, filter *filterResult) bool {
	for _, n := range nodes {
		d := n.Filter(t.pod)
		t.dueAt = backoff.Earliest(t.dueAt, d.ChangesAt)
		if d.IsLackOfRoom() && filter.unsettled.has(n.NodeInfo) {
			return true
		}
		if !d.Passes() {
			continue
		}
		n.Held = slices.Concat(n.Held, r.woken[n.Name])
		if n.Filter(t.pod).Passes() {
			r.woken[n.Name] = append(r.woken[n.Name], t.pod)
			return true
		}
		// The pods that were woken may not come.
		r.waiting.noteChange(n.Name, time.Now().Add(wakeGap))
	}
	return false
}

func (r *round) wake(ctx context.Context, t task) error {
	if t.wakes > 0 && time.Since(t.wokenAt) < wakeGap {
		t.dueAt = t.wokenAt.Add(wakeGap)
		return nil
	}
	if t.wakes >= mostWakes {
		return r.giveUpOn(ctx, t)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := r.api.Wake(ctx, t.pod); err != nil && !apierrors.IsNotFound(err) {
		r.metrics.wakes.WithLabelValues(failed).Inc()
		return fmt.Errorf("wake: %w", err)
	}
	r.metrics.wakes.WithLabelValues(succeeded).Inc()
	t.wakes++
	t.wokenAt = time.Now()
	t.dueAt = t.wokenAt.Add(wakeGap)
	return nil
}

// giveUpOn is for a pod that its scheduler no longer asks about. The scheduler follows its own filters by itself.
// A pod for which others have ended keeps its room for as long as that room is of use to it.
func (r *round) giveUpOn(ctx context.Context, t task) error {
	if t.pod.Preemption == "" {
		r.waiting.giveUp(t)
		return nil
	}
	t.wakes = 0
	t.dueAt = time.Now().Add(refusalIsFreshFor)
	return r.resumePreemption(ctx, t, false)
}

// preemptForFiltered evicts on the nodes whose totals suffice, where the scheduler tries no preemption of its own.
func (r *round) preemptForFiltered(ctx context.Context, t task, filter *filterResult, since time.Time, isOverdue bool) error {
	pod := t.pod
	if assumed := r.waiting.assumedFor(pod); assumed != "" {
		return r.recordSchedulersPreemption(ctx, pod, assumed)
	}
	// The status shows that the scheduler's attempt is over, and with it its own search for victims.
	isFresh := time.Since(filter.at) < filterIsFreshFor && pod.FailureReason == corev1.PodReasonUnschedulable
	if pod.Preemption != "" {
		nominated := r.cache.NodeInfo(pod.Preemption.Node())
		isNominated := func(n *cluster.NodeInfo) bool { return n.Name == nominated.Name }
		if !t.isDue && !isOverdue && len(r.changed(since, isNominated)) == 0 {
			return nil
		}
		return r.resumePreemption(ctx, t, isFresh && filter.nodes.has(nominated) || t.isProposed(nominated))
	}
	if !r.Preempts || !pod.MayPreempt || !r.outranksAny(pod) {
		return nil
	}
	isAsked := func(n *cluster.NodeInfo) bool { return filter.nodes.has(n) || t.proposed.has(n) }
	changed := r.changed(since, isAsked)
	if !t.isDue && !isOverdue && len(changed) == 0 {
		return nil
	}
	preemptor, err := r.preemptor(ctx, r.constraintsOf(pod))
	if err != nil {
		return err
	}
	nodes := r.nodes(filter.nodes.has)
	// After a call about the nominated node alone, the one about all nodes is on its way.
	if filter.isOfNomination && time.Since(filter.at) < tick {
		t.dueAt = filter.at.Add(tick)
		return nil
	}
	if room := preemptor.FindRoom(nodes); room.Node != "" || room.IsInDoubt() {
		return nil
	}
	best := preemptor.BestCandidate(nodes)
	switch {
	case best != nil && isFresh:
		return r.beginPreemption(ctx, pod, best)
	case best != nil && time.Since(filter.at) < filterIsFreshFor:
		t.dueAt = filter.at.Add(filterIsFreshFor)
		return nil
	// Only a new attempt tells whether those nodes are still right.
	case best != nil:
		return r.wake(ctx, t)
	}
	// The scheduler got no victims for a node that was in doubt. It does not retry a pod that found every node full
	// when that pod is woken, so the gate evicts there itself.
	if best := preemptor.BestCandidate(r.nodes(t.isProposed)); best != nil {
		return r.beginPreemption(ctx, pod, best)
	}
	// Where the gate may not, waking the pod at least helps with an older scheduler.
	if preemptor.Revise(r.nodes(t.proposed.has), nil) != nil {
		return r.wake(ctx, t)
	}
	return nil
}

// isProposed tells whether the scheduler has lately found a node right for the pod in all but its free resources.
func (t task) isProposed(n *cluster.NodeInfo) bool {
	return t.proposed.has(n) && time.Since(t.proposedAt) < refusalIsFreshFor &&
		t.pod.FailureReason == corev1.PodReasonUnschedulable && !placement.MayConflictOn(n, t.pod)
}
