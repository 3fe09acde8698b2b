package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// A preemption has two steps, since an eviction cannot be undone.
//
//  1. beginPreemption names the node and the victims in the waiting pod's status. That write is conditional, so only one
//     gate's choice is stored, and from then on every gate keeps the room.
//  2. resumePreemption runs when the watch has brought that write back, so the cache has all that happened before it.
//     It checks the choice again, has the API server confirm the object, and evicts those of the victims that are needed.
//
// If a gate ends between the two, the next one to refuse the pod goes on with the same victims.

// outranksAny spares most pods the search for victims.
func (r *round) outranksAny(pod *cluster.Pod) bool {
	if r.lowestPriority == nil {
		r.lowestPriority = new(r.cache.LowestPriority())
	}
	return pod.MayPreempt && pod.Priority > *r.lowestPriority
}

func (r *round) preemptor(ctx context.Context, constraints *placement.Constraints) (placement.Preemptor, error) {
	if !r.hasBudgets {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		budgets, err := r.api.Budgets(ctx)
		if err != nil {
			return placement.Preemptor{}, err
		}
		r.budgets = budgets
		r.hasBudgets = true
	}
	return placement.Preemptor{Constraints: constraints, Budgets: r.budgets}, nil
}

func (r *round) beginPreemption(ctx context.Context, pod *cluster.Pod, candidate *placement.Candidate) error {
	preemption := cluster.NewPreemption(candidate.Node, candidate.Victims)
	if !r.waiting.beginPreemption(pod, preemption) {
		return nil
	}
	defer r.waiting.endAssumption(pod)
	if err := r.nominate(ctx, pod, candidate.Node, preemption); err != nil {
		return err
	}
	if len(candidate.Victims) > 0 {
		r.metrics.preemptions.WithLabelValues(byGate).Inc()
	}
	r.api.Event(pod, "Preempting", placement.Signature+string(preemption))
	return nil
}

// recordSchedulersPreemption keeps the room that a scheduler is making with the victims that the gate gave it.
func (r *round) recordSchedulersPreemption(ctx context.Context, pod *cluster.Pod, preemption cluster.Preemption) error {
	if pod.NominatedNode != preemption.Node() {
		return nil
	}
	if err := r.nominate(ctx, pod, pod.NominatedNode, preemption); err != nil {
		return err
	}
	r.waiting.endAssumption(pod)
	r.api.Event(pod, "Preempting", placement.Signature+string(preemption))
	return nil
}

// resumePreemption keeps the pod nominated, or gives its room up if that is of no use any more.
// mayEvict tells that the scheduler has just found the node right for the pod in all but its zones.
func (r *round) resumePreemption(ctx context.Context, t task, mayEvict bool) error {
	pod := t.pod
	if !r.cache.HasCaughtUpWith(pod) {
		return nil
	}
	n := r.node(pod.Preemption.Node())
	needed, isFutile := placement.Preemptor{Constraints: r.constraintsOf(pod)}.Resume(n)
	switch {
	case isFutile:
		return r.nominate(ctx, pod, "", "")
	case needed == nil || !r.Preempts:
	// The watch brings this write back too, and the evictions follow then.
	case n.Narrowed(pod, needed) != pod.Preemption:
		return r.nominate(ctx, pod, n.Name, n.Narrowed(pod, needed))
	case len(needed.Victims) == 0:
	case mayEvict:
		if err := r.evict(ctx, pod, n, needed.Victims); err != nil {
			return err
		}
	case t.filter != nil && t.filter.nodes.has(n.NodeInfo) && t.wakes < mostWakes:
		return r.wake(ctx, t)
	// Nobody has evicted these victims, and no scheduler vouches for the node. A new attempt starts afresh.
	case time.Since(pod.PreemptingSince) > startAfreshAfter:
		return r.nominate(ctx, pod, "", "")
	default:
		t.dueAt = backoff.Earliest(t.dueAt, time.Now().Add(refusalIsFreshFor))
	}
	return r.nominate(ctx, pod, n.Name, pod.Preemption)
}

func (r *round) evict(ctx context.Context, pod *cluster.Pod, n placement.Node, victims []*cluster.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout*time.Duration(1+len(victims)))
	defer cancel()
	// A newer object is a change of the node, which brings the loop back here.
	if isCurrent, err := r.refresh(ctx, n); err != nil || !isCurrent {
		return err
	}
	// Another namespace's pod is named by its UID alone, as kube-scheduler does.
	for _, victim := range slices.Backward(victims) {
		preemptor := string(pod.Metadata.UID)
		if victim.Name.Namespace == pod.Name.Namespace {
			preemptor = pod.Name.Name
		}
		message := fmt.Sprintf("%spreempted on %s by pod %s of priority %d, for which no zone had room",
			placement.Signature, n.Name, preemptor, pod.Priority)
		isEvicted, err := r.api.Evict(ctx, victim, message)
		switch {
		case err != nil && !apierrors.IsNotFound(err):
			r.metrics.evictions.WithLabelValues(failed).Inc()
			return fmt.Errorf("evict %s: %w", victim.Name, err)
		case isEvicted:
			r.metrics.evictions.WithLabelValues(succeeded).Inc()
			r.api.Event(victim, "Preempted", message)
			r.log.Info("evicted a pod", "victim", victim.Name, "for", pod.Name, "node", n.Name)
		}
	}
	return nil
}
