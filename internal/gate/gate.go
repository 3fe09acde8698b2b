// Package gate keeps a pod from being bound to a node whose kubelet would reject it.
//
// It has one decision, in decide.go, and two doors to it: a scheduler extender, which picks the right node, and a
// webhook on bindings, which turns a death into a wait under any scheduler. It has no rule about the kubelet of its own.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// DefaultPatience covers the restart of a kubelet, and the start of an exporter on a new node.
const DefaultPatience = 30 * time.Second

var errNotCurrent = errors.New("its copy of the cluster is not current")

// Options adjusts a gate.
type Options struct {
	// Patience bounds each wait for a node's exporter.
	Patience time.Duration
	// SchedulerName is the scheduler that has the extender, if there is one. The webhook's refusals name it.
	SchedulerName string
}

// Gate is the state behind both doors.
type Gate struct {
	Options
	log     *slog.Logger
	client  *cluster.Client
	cluster *cluster.Source
	metrics *metrics
	turns   *turns
	waker   *waker
	// outage is nil while the copy of the cluster is current.
	outage atomic.Pointer[outage]
}

// outage is a time in which the gate does not know the cluster. The first begins at the start.
type outage struct {
	since time.Time
	over  chan struct{}
}

// New returns a gate that knows nothing until it runs.
func New(client *cluster.Client, options Options, log *slog.Logger, registry prometheus.Registerer) *Gate {
	g := &Gate{Options: options, log: log, client: client, cluster: cluster.NewSource(client), turns: newTurns()}
	g.waker = newWaker(g)
	g.metrics = newMetrics(g, registry)
	g.outage.Store(&outage{time.Now(), make(chan struct{})})
	g.cluster.OnChange = g.nodeChanged
	g.cluster.OnDequeue = func(pod *cluster.Pod) {
		g.waker.forget(pod)
		g.release(pod)
	}
	return g
}

// Run follows the cluster, and wakes the pods that there is room for, until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { g.waker.run(ctx) })
	g.cluster.Follow(ctx, g.noteWatches)
	running.Wait()
}

func (g *Gate) noteWatches(err error) {
	if err != nil {
		g.log.Warn("cannot follow the cluster, so the webhook lets every pod through", "err", err)
		g.outage.CompareAndSwap(nil, &outage{time.Now(), make(chan struct{})})
		return
	}
	// This spares the first filter the work of setting up every node.
	members := g.cluster.Members()
	for _, m := range members {
		m.Kubelet()
	}
	if ended := g.outage.Swap(nil); ended != nil {
		close(ended.over)
	}
	g.log.Info("following the cluster", "nodes", len(members))
	g.waker.adopt(g.cluster.Unbound())
}

// Ready returns an error while the gate does not know the cluster.
func (g *Gate) Ready() error {
	if g.outage.Load() != nil {
		return errNotCurrent
	}
	return nil
}

func (g *Gate) nodeChanged(name string) {
	g.turns.signal(name)
	g.waker.recheck(name)
}

// release ends a pod's reservation, if it has one.
func (g *Gate) release(pod *cluster.Pod) {
	for _, name := range g.turns.release(pod) {
		g.nodeChanged(name)
	}
}

// situations returns a way to look at any number of nodes, from any goroutine.
func (g *Gate) situations() func(name string) situation {
	// A pod moves from its line to its member. Reading them in this order cannot miss it.
	lines := g.turns.snapshot()
	now := time.Now()
	return func(name string) situation {
		return situationOf(g.cluster.Member(name), lines[name], now, g.Patience)
	}
}
