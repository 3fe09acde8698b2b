package gate

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// A scheduler gives an extender 5 s by default, and the chart gives the webhook the same. A binding waits for its turn
// for longestHold, which leaves time for the last request to the API server.
const (
	longestHold    = 3 * time.Second
	requestTimeout = 1500 * time.Millisecond
)

// binding is a pod that is about to go to a node.
type binding struct {
	name node.PodName
	// uid may be empty.
	uid      types.UID
	node     string
	isDryRun bool
}

// ruling is the gate's answer to a binding.
type ruling struct {
	Verdict
	// reason is set for a verdict that keeps the pod off. The pod is nil if it could not be found.
	reason string
	pod    *cluster.Pod
}

// rule holds a binding until the node's object accounts for the last one, and then judges it by that object.
func (g *Gate) rule(ctx context.Context, b binding) ruling {
	hold, cancel := context.WithTimeout(ctx, longestHold)
	defer cancel()
	pod, err := g.find(ctx, b)
	switch {
	case apierrors.IsNotFound(err):
		return ruling{Verdict: HoldsNothing}
	case err != nil:
		return ruling{Verdict: CutOff}
	// The API server refuses to bind a pod twice.
	case !pod.MayHold() || pod.NodeName != "":
		return ruling{Verdict: HoldsNothing}
	}
	began := time.Now()
	defer func() { g.metrics.holds.Observe(time.Since(began).Seconds()) }()
	if !g.awaitCluster(hold) {
		return ruling{Verdict: CutOff}
	}
	if !b.isDryRun {
		g.turns.join(b.node, pod)
		defer g.waker.recheck(b.node)
		defer g.turns.leave(b.node, pod)
	}
	a := attempt{Gate: g, binding: b, pod: pod}
	for {
		a.try()
		if a.isRepeat {
			return ruling{Verdict: Fits, pod: pod}
		}
		if a.isWorthHolding() && a.await(hold) {
			continue
		}
		isCurrent, err := a.confirm(ctx)
		switch {
		case err != nil && !a.passes():
			return ruling{Verdict: CutOff, reason: a.seen.explain(a.Verdict, pod)}
		case err != nil || isCurrent && a.passes():
			return ruling{Verdict: a.Verdict, pod: pod}
		case isCurrent:
			return ruling{Verdict: a.Verdict, reason: a.seen.explain(a.Verdict, pod)}
		}
		g.release(pod)
		if hold.Err() != nil {
			return ruling{Verdict: Unsettled, reason: a.seen.explain(Unsettled, pod)}
		}
		a.outdated = a.seen.Member
	}
}

// find returns the pod of a binding, which can come before the pod's own event.
func (g *Gate) find(ctx context.Context, b binding) (*cluster.Pod, error) {
	pod := g.cluster.Pod(b.name)
	if pod != nil && pod.NodeName == "" && (b.uid == "" || b.uid == pod.Metadata.UID) {
		return pod, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	whole, err := g.client.Pod(ctx, b.name)
	if err != nil {
		return nil, err
	}
	return cluster.TrimPod(whole), nil
}

// awaitCluster gives a gate that is starting, or whose watches are, a moment to catch up.
func (g *Gate) awaitCluster(ctx context.Context) bool {
	current := g.outage.Load()
	if current == nil {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, current.since.Add(longestHold))
	defer cancel()
	select {
	case <-current.over:
		return true
	case <-ctx.Done():
		return false
	}
}

// attempt is one binding's wait for its turn.
type attempt struct {
	*Gate
	binding
	pod *cluster.Pod
	// outdated is a member whose object the API server has a later version of.
	outdated *cluster.Member

	// The rest is the result of the last try.
	decision
	seen    situation
	changed <-chan struct{}
	// isRepeat tells that the pod has its turn already, as when the extender's own binding meets the webhook.
	isRepeat bool
}

// try decides, and takes the node's turn for a pod that passes.
func (a *attempt) try() {
	a.changed = a.turns.take(a.node, func(last line) *cluster.Pod {
		now := time.Now()
		// A repeat does not prolong the turn, or a binding that keeps failing would keep the node for itself.
		a.isRepeat = last.until.Sub(now) > reservationLife/2 && last.isFor(a.pod)
		a.seen = situationOf(a.cluster.Member(a.node), last, now, a.Patience)
		a.decision = a.seen.forBinding(a.pod)
		if a.outdated != nil && a.outdated.ObjectVersion == a.seen.ObjectVersion {
			a.decision = decision{Verdict: Unsettled}
		}
		if a.passes() && !a.isDryRun && a.seen.takesTurn(a.pod) {
			return a.pod
		}
		return nil
	})
}

// isWorthHolding tells whether the next moments may well bring a better answer.
func (a *attempt) isWorthHolding() bool {
	isUnknown := a.seen.Node == nil && a.seen.Object == nil
	return a.Verdict == Unsettled || a.Verdict == NewNode || a.Verdict == Restarting || isUnknown || a.isRejection() && a.seen.isAboutToFree()
}

// await returns false if ctx ends before there is a reason to try again.
func (a *attempt) await(ctx context.Context) bool {
	var runsOut <-chan time.Time
	if !a.until.IsZero() {
		runsOut = time.After(time.Until(a.until))
	}
	select {
	case <-a.changed:
	case <-runsOut:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// confirm asks the API server whether the object that was judged by is the latest.
// A watch that lags, or has gone silent, or a process that was frozen, cannot tell so by itself.
func (a *attempt) confirm(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	version, err := a.client.ObjectVersion(ctx, a.node)
	return version == a.seen.ObjectVersion, err
}
