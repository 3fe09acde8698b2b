// Package gate keeps a pod from being bound to a node whose kubelet would reject it, and finds or makes room for it.
//
// It only acts: package placement decides. A binding arrives through the scheduler extender (extender.go) or the
// webhook (webhook.go), and binding.go follows it from there. waiting.go looks after the pods that were refused.
// Whatever two gates must agree on is in the API server, so any number of them can run.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

var errNotCurrent = errors.New("its copy of the cluster is not current")

// Options adjusts a gate.
type Options struct {
	// Patience is how long to wait for a node's first object, or for the API server, before a pod passes unjudged.
	Patience time.Duration
	// SchedulerName is the scheduler that has the extender, if there is one. The webhook's refusals name it.
	SchedulerName string
	// Steered names the schedulers whose pods get a nomination after the webhook has refused them.
	Steered []string
	// NeverRetrying names the schedulers that do not try a refused binding again.
	NeverRetrying []string
	// Preempts lets the gate evict pods of a lower priority.
	Preempts bool
	// HasWebhook and HasExtender tell which of the two this gate serves. Each looks after the pods that it refuses.
	HasWebhook, HasExtender bool
}

// Gate is the state behind the extender and the webhook.
type Gate struct {
	Options
	log      *slog.Logger
	api      API
	cache    *cluster.Cluster
	metrics  *metrics
	held     *heldBindings
	backlog  *bindBacklog
	waiting  *waitingPods
	unjudged *unjudgedBindings
	// lastRound is when Run last looked at the waiting pods.
	lastRound time.Time
	// lastPassed spares prioritize the work that the filter has just done.
	lastPassed atomic.Pointer[scoredNodes]
	// lastFailure is when Run last failed to help a waiting pod, or nil.
	lastFailure atomic.Pointer[time.Time]
	// outage is nil while the cache is current.
	outage atomic.Pointer[outage]
}

// outage is a time in which the gate does not know the cluster. The first begins at the start.
type outage struct {
	since time.Time
	over  chan struct{}
}

// New returns a gate that judges nothing until NoteWatches tells it that the cache is current.
func New(api API, cache *cluster.Cluster, options Options, log *slog.Logger, registry prometheus.Registerer) *Gate {
	g := &Gate{Options: options, log: log, api: api, cache: cache, held: newHeldBindings(), waiting: newWaitingPods()}
	g.backlog = newBindBacklog()
	g.metrics = newMetrics(g, registry)
	g.unjudged = newUnjudgedBindings(log, g.metrics.unjudged)
	g.outage.Store(&outage{time.Now(), make(chan struct{})})
	cache.OnNodeChange = g.nodeChanged
	cache.OnPendingChange = g.pendingChanged
	cache.OnReservation = g.unjudged.noteReservation
	return g
}

// tick is how closely the gate follows the waits that run out.
const tick = 250 * time.Millisecond

// Run looks after the waiting pods until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			g.unjudged.check()
		case <-g.waiting.poke:
		}
		if g.Ready() == nil {
			g.attendToWaiting(ctx)
		}
	}
}

// NoteWatches takes nil when the cache has caught up, and the cause when it has fallen behind.
func (g *Gate) NoteWatches(err error) {
	if err != nil {
		g.log.Warn("cannot follow the cluster, so pods that may hold a zone wait", "webhookOpensAfter", g.Patience, "err", err)
		g.outage.CompareAndSwap(nil, &outage{time.Now(), make(chan struct{})})
		g.unjudged.forgetBindings()
		return
	}
	// This spares the first filter the work of setting up every node.
	nodes := g.cache.NodeInfos()
	for _, n := range nodes {
		n.Kubelet()
	}
	if ended := g.outage.Swap(nil); ended != nil {
		close(ended.over)
	}
	g.log.Info("following the cluster", "nodes", len(nodes))
	for _, pod := range g.cache.Unbound() {
		if wasRefused(pod) {
			g.waiting.adopt(pod)
		}
	}
}

// Ready returns an error while the gate does not know the cluster.
func (g *Gate) Ready() error {
	if g.outage.Load() != nil {
		return errNotCurrent
	}
	return nil
}

// awaitCache gives a gate that is starting, or whose watches are, until the end of ctx to catch up.
func (g *Gate) awaitCache(ctx context.Context) bool {
	current := g.outage.Load()
	if current == nil {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, current.since.Add(placement.LongestHold))
	defer cancel()
	select {
	case <-current.over:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *Gate) isCutOff() bool {
	current := g.outage.Load()
	return current != nil && time.Since(current.since) > g.Patience
}

func (g *Gate) nodeChanged(name string) {
	g.held.signal(name)
	g.waiting.noteChange(name, time.Now())
}

func (g *Gate) pendingChanged(last, next *cluster.Pod) {
	if last != nil && last.NodeName == "" && (!last.Is(next) || next.NodeName != "" || next.IsTerminating) {
		g.waiting.forget(last)
		g.held.cancel(last)
		// The pod may have had a reservation on any node.
		for _, name := range g.held.nodes() {
			g.held.signal(name)
		}
		if last.Is(next) && next.NodeName != "" && g.shouldHaveReserved(last, next.NodeName) {
			g.unjudged.noteBinding(next)
		}
	}
	if next != nil && next.NodeName == "" {
		g.waiting.noteUpdate(next)
	}
}

func (g *Gate) shouldHaveReserved(pod *cluster.Pod, nodeName string) bool {
	return g.HasWebhook && pod.MayHold() && g.Ready() == nil &&
		!slices.Contains(g.NeverRetrying, pod.SchedulerName) && g.node(nodeName).TakesTurn(pod)
}

// node returns a node as it is now.
func (g *Gate) node(name string) placement.Node {
	// A pod leaves these two lists once the cache shows it. Reading them first means that it is seen in one place or the other.
	held, assumed := g.held.on(name), g.waiting.assumedOn(name)
	return placement.Node{NodeView: g.cache.View(name), Now: time.Now(), Patience: g.Patience, Held: held, Assumed: assumed}
}

// nodes returns every node that passes a test.
func (g *Gate) nodes(isChosen func(*cluster.NodeInfo) bool) []placement.Node {
	infos := slices.DeleteFunc(g.cache.NodeInfos(), func(n *cluster.NodeInfo) bool { return !isChosen(n) })
	nodes := make([]placement.Node, len(infos))
	for i, n := range infos {
		nodes[i] = g.node(n.Name)
	}
	return nodes
}
