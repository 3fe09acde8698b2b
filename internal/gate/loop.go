package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// round is one look at all waiting pods. It takes one after the other, so that each sees the room that the last got.
type round struct {
	*Gate
	began     time.Time
	changedAt map[string]time.Time
	// changedSince remembers the result of changed, since most pods ask about the same time.
	changedSince map[time.Time][]string
	// woken has, by node, the pods that were woken for its room in this round.
	woken map[string][]*cluster.Pod
	// budgets is read once, and only if somebody may have to be evicted.
	budgets    []cluster.Budget
	hasBudgets bool
	// lowestPriority is that of all pods on nodes, once it has been asked for.
	lowestPriority *int32
}

func (g *Gate) attendToWaiting(ctx context.Context) {
	r := &round{Gate: g, began: time.Now(), changedSince: map[time.Time][]string{}, woken: map[string][]*cluster.Pod{}}
	var tasks []task
	tasks, r.changedAt = g.waiting.beginRound(g.lastRound)
	g.lastRound = r.began
	for _, t := range tasks {
		hasCaughtUp := g.cache.HasCaughtUpWith(t.pod)
		pod := g.cache.Pod(t.pod.Name)
		if !t.pod.Is(pod) || pod.NodeName != "" || pod.IsTerminating {
			// A pod that the scheduler has asked about may not be in the cache yet. The bound is for one that was made up.
			if hasCaughtUp || time.Since(t.addedAt) > searchAgainAfter {
				g.waiting.forget(t.pod)
			}
			t.dueAt = r.began
			continue
		}
		t.pod = pod
		r.noteResult(t, r.attend(ctx, t))
	}
}

func (r *round) attend(ctx context.Context, t task) error {
	isOverdue := !t.dueAt.IsZero() && !r.began.Before(t.dueAt)
	if t.failures.Length() > 0 && !isOverdue {
		return nil
	}
	if isOverdue {
		t.dueAt = time.Time{}
	}
	defer func() {
		t.attended = t.requests
		t.checkedAt = r.began
	}()
	isFiltered := t.filter != nil || !t.proposedAt.IsZero() || r.HasExtender && wasFiltered(t.pod)
	if !isFiltered && r.HasWebhook && slices.Contains(r.Steered, t.pod.SchedulerName) {
		return r.steer(ctx, t, isOverdue)
	}
	return r.attendToFiltered(ctx, t, isOverdue)
}

func (r *round) noteResult(t task, err error) {
	switch {
	// The pod has changed meanwhile, and its event will bring the loop back to it.
	case apierrors.IsConflict(err):
		t.dueAt = time.Now().Add(wakeGap)
	case err != nil:
		if t.failures.Length() == 0 {
			r.log.Warn("cannot help a waiting pod, and will try again", "pod", t.pod.Name, "err", err)
		}
		t.dueAt = time.Now().Add(t.failures.Fail())
		r.lastFailure.Store(new(time.Now()))
	case t.failures.Length() > 0 && t.checkedAt.Equal(r.began):
		t.failures.End()
	}
}

// changed returns those nodes that have changed since a time, and that pass a test.
func (r *round) changed(since time.Time, isChosen func(*cluster.NodeInfo) bool) (nodes []placement.Node) {
	names, isKnown := r.changedSince[since]
	if !isKnown {
		for name, at := range r.changedAt {
			if !at.Before(since) && !at.After(time.Now()) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		r.changedSince[since] = names
	}
	for _, name := range names {
		if isChosen(r.cache.NodeInfo(name)) {
			nodes = append(nodes, r.node(name))
		}
	}
	return nodes
}

// nominate stores a nomination and a preemption in the pod's status, unless it has them already.
func (r *round) nominate(ctx context.Context, pod *cluster.Pod, nodeName string, preemption cluster.Preemption) error {
	if pod.NominatedNode == nodeName && pod.Preemption == preemption {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := r.api.Nominate(ctx, pod, nodeName, preemption)
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err):
		return err
	case err != nil:
		r.metrics.nominations.WithLabelValues(failed).Inc()
		return fmt.Errorf("nominate: %w", err)
	case nodeName == "":
		r.metrics.nominations.WithLabelValues(withdrawn).Inc()
	default:
		r.metrics.nominations.WithLabelValues(succeeded).Inc()
	}
	r.cache.UpdatePending(stored)
	return nil
}

// steeringConstraints reads the pod's volumes.
func (r *round) steeringConstraints(ctx context.Context, pod *cluster.Pod) (*placement.Constraints, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	volumes, err := r.api.VolumeAffinities(ctx, pod)
	if err != nil {
		return nil, err
	}
	constraints := r.constraintsOf(pod, volumes...)
	constraints.IsSteered = true
	return constraints, nil
}

func (g *Gate) constraintsOf(pod *cluster.Pod, volumes ...*corev1.NodeSelector) *placement.Constraints {
	var nodes []*cluster.NodeInfo
	if pod.Spec.Affinity != nil {
		nodes = g.cache.NodeInfos()
	}
	return placement.NewConstraints(pod, volumes, nodes)
}
