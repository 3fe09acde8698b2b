package gate

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

const (
	// answerWithin is below the 5 s after which a scheduler gives up on an extender. An API server that gives up on a
	// webhook binds the pod unjudged, so even a refusal is better than a late answer.
	answerWithin = 4 * time.Second
	// KAI's binder has ten workers for the whole cluster, and each held binding blocks one.
	kaiScheduler = "kai-scheduler"
	kaiHold      = time.Second
)

var errNoSuchPod = errors.New("there is no such pod")

// binding is a pod that is about to go to a node.
type binding struct {
	name node.PodName
	// uid may be empty.
	uid      types.UID
	node     string
	isDryRun bool
}

// answer is what the gate makes of a binding.
type answer struct {
	cause placement.Cause
	// message is set for a cause that keeps the pod off.
	message string
	// pod is nil if it could not be read.
	pod *cluster.Pod
}

func unconfirmed(b binding, pod *cluster.Pod, err error) answer {
	return answer{placement.Unconfirmed, placement.Refusal(placement.Unconfirmed, b.node, err.Error()), pod}
}

// judgeBinding holds a binding until it is the pod's turn, and reserves the node for a pod that passes.
// Its only error is errNoSuchPod.
func (g *Gate) judgeBinding(ctx context.Context, b binding) (answer, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	pod, err := g.findPod(ctx, b)
	switch {
	case apierrors.IsNotFound(err):
		return answer{cause: placement.HoldsNothing}, errNoSuchPod
	case err != nil:
		return unconfirmed(b, nil, err), nil
	// The API server itself refuses to bind a pod that is bound, being deleted, or not the one that was meant.
	case !pod.MayHold() || pod.NodeName != "" || pod.IsTerminating || b.uid != "" && b.uid != pod.Metadata.UID:
		return answer{cause: placement.HoldsNothing}, nil
	case slices.Contains(g.NeverRetrying, pod.SchedulerName):
		return answer{cause: placement.NeverRetried, pod: pod}, nil
	}
	defer func() { g.metrics.holds.Observe(time.Since(began).Seconds()) }()

	longest := placement.LongestHold
	if pod.SchedulerName == kaiScheduler {
		longest = kaiHold
	}
	hold, endHold := context.WithDeadline(ctx, began.Add(longest))
	defer endHold()
	a := attempt{Gate: g, binding: b, pod: pod, hold: hold}
	if !b.isDryRun {
		held := g.held.add(b.node, pod, endHold)
		if held == nil {
			return answer{placement.PodsOnTheirWay, placement.Refusal(placement.PodsOnTheirWay, b.node, ""), pod}, nil
		}
		defer g.release(b.node, held)
		a.changed = held.changed
	}
	return a.run(ctx), nil
}

func (g *Gate) release(name string, held *heldBinding) {
	g.held.remove(name, held)
	if g.cache.NodeInfo(name).Exists() {
		g.nodeChanged(name)
	}
}

// findPod asks the API server if the cache lacks the pod, since a binding can come before the pod's own event.
func (g *Gate) findPod(ctx context.Context, b binding) (*cluster.Pod, error) {
	pod := g.cache.Pod(b.name)
	// Without a UID, only a current cache can tell the pod from an earlier one of its name.
	if pod != nil && pod.NodeName == "" && (b.uid == pod.Metadata.UID || b.uid == "" && pod.MayHold() && !pod.IsTerminating) {
		return pod, nil
	}
	whole, err := g.api.Pod(ctx, b.name)
	if err != nil {
		return nil, err
	}
	return cluster.TrimPod(whole), nil
}

// attempt is one binding on its way to an answer.
type attempt struct {
	*Gate
	binding
	pod *cluster.Pod
	// hold ends when the binding may wait no longer. changed is nil for a dry run, which never waits.
	hold    context.Context
	changed <-chan struct{}
}

// run judges by the cache, and has the API server confirm the result. If the cache turns out to be behind, it starts over.
func (a *attempt) run(ctx context.Context) answer {
	for {
		if !a.awaitCache(a.hold) {
			return unconfirmed(a.binding, a.pod, errNotCurrent)
		}
		n := a.Gate.node(a.binding.node)
		if n.HasReserved(a.pod) {
			return answer{cause: placement.Fits, pod: a.pod}
		}
		d, err := a.decide(ctx, n)
		if err != nil {
			return unconfirmed(a.binding, a.pod, err)
		}
		if !d.Passes() && n.IsWorthHolding(d.Cause, a.pod) && a.wait(n, d) {
			continue
		}
		isConfirmed, err := a.confirm(ctx, n, d)
		switch {
		case !d.Passes() && (isConfirmed || err != nil || a.hold.Err() != nil):
			return answer{d.Cause, n.Explain(d.Cause, a.pod), a.pod}
		case err != nil:
			return unconfirmed(a.binding, a.pod, err)
		case isConfirmed:
			return answer{cause: d.Cause, pod: a.pod}
		}
	}
}

// decide adds what placement cannot know: this gate's own queue, and the pods that its cache may have missed.
func (a *attempt) decide(ctx context.Context, n placement.Node) (placement.Decision, error) {
	d := n.Bind(a.pod)
	if !d.Passes() || !n.TakesTurn(a.pod) {
		return d, nil
	}
	goesFirst := func(other *cluster.Pod) bool {
		return cluster.ByPriority(other, a.pod) < 0 && n.TakesTurn(other) && n.Bind(other).Passes()
	}
	if !a.isDryRun && slices.ContainsFunc(n.Held, goesFirst) {
		return placement.Decision{Cause: placement.PodsOnTheirWay}, nil
	}
	for _, reservation := range n.Unverified(a.pod) {
		reserved, err := a.api.Pod(ctx, reservation.PodName)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return d, err
		}
		endsAt := reservation.SeenAt.Add(placement.ReservationLife)
		mayStillCome := reserved.Spec.NodeName == "" && n.Now.Before(endsAt)
		if reserved.UID == reservation.UID && (reserved.Spec.NodeName == n.Name || mayStillCome) {
			return placement.Decision{Cause: placement.PodsOnTheirWay}, nil
		}
	}
	return d, nil
}

// wait returns false if the hold ends before there is a reason to try again.
func (a *attempt) wait(n placement.Node, d placement.Decision) bool {
	if a.isDryRun || a.hold.Err() != nil {
		return false
	}
	if d.Cause == placement.PodsOnTheirWay && n.MayAnnounce(a.pod) && a.outranksAnother() {
		// If this fails, the pod is announced at the node's next change, or competes as any other does.
		if object, err := a.api.Reserve(a.hold, n.Name, n.ObjectVersion, n.Announce(a.pod)); err == nil {
			a.cache.SetObject(object)
		}
	}
	var timeChangesIt <-chan time.Time
	if !d.ChangesAt.IsZero() {
		timeChangesIt = time.After(time.Until(d.ChangesAt))
	}
	select {
	case <-a.changed:
	case <-timeChangesIt:
	case <-a.hold.Done():
	}
	return a.hold.Err() == nil
}

// outranksAnother tells whether some other gate may be holding a pod of a lower priority.
func (a *attempt) outranksAnother() bool {
	return slices.ContainsFunc(a.cache.Unbound(), func(other *cluster.Pod) bool {
		return other.Priority < a.pod.Priority && other.MayHold()
	})
}

// confirm tells whether the object that was judged by is the API server's latest. If not, the cache has that afterwards.
// For a pod that takes the node's turn, the same request stores its reservation, so no other gate can come between.
func (a *attempt) confirm(ctx context.Context, n placement.Node, d placement.Decision) (bool, error) {
	if d.Cause == placement.UnknownNode {
		return true, nil
	}
	if d.Passes() && !a.isDryRun && n.TakesTurn(a.pod) {
		object, err := a.api.Reserve(ctx, n.Name, n.ObjectVersion, n.Reserve(a.pod))
		if err == nil {
			a.cache.SetObject(object)
			return true, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return false, err
		}
		_, err = a.refresh(ctx, n)
		return false, err
	}
	return a.refresh(ctx, n)
}

// refresh reads a node's object into the cache, and tells whether it is the one that n has.
func (g *Gate) refresh(ctx context.Context, n placement.Node) (wasCurrent bool, err error) {
	object, err := g.api.Object(ctx, n.Name)
	switch {
	case apierrors.IsNotFound(err):
		g.cache.DeleteObject(n.Name)
		return n.Object == nil, nil
	case err != nil:
		return false, err
	}
	g.cache.SetObject(object)
	return object.ResourceVersion == n.ObjectVersion, nil
}
