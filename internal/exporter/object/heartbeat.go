package object

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	longestSilence = 2 * time.Hour
	// assumedNodes stands in for a count that failed. Too few would flood a large cluster.
	assumedNodes = 100
)

// heartbeat times the writes of an idle node. The scheduler retries a rejected pod when any node's object
// changes, so the cluster needs one write per interval, and each of N nodes need only write every N intervals.
type heartbeat struct {
	interval time.Duration
	// counting counts the nodes in the background, and leaves the result in lastCount.
	counting  *backoff.Task
	lastCount atomic.Pointer[nodeCount]

	// since is the last write, and share is how far into the range of possible waits the next beat lies, from 0 to 1.
	since time.Time
	share float64
}

// nodeCount is the result of an attempt to count the nodes.
type nodeCount struct {
	at    time.Time
	nodes int64
	err   error
}

func newHeartbeat(interval time.Duration) *heartbeat {
	h := &heartbeat{interval: interval, counting: backoff.NewTask()}
	h.lastCount.Store(new(nodeCount))
	return h
}

// restart begins the wait for the next beat.
func (h *heartbeat) restart(now time.Time) {
	h.share = rand.Float64()
	// Nodes that start together would at first beat at half their rate. So the first wait is drawn like the remainder of
	// a wait that is already under way, for which short times are likelier.
	if h.since.IsZero() {
		h.share = 1 - math.Sqrt(h.share)
	}
	h.since = now
}

// dueAt returns when the next heartbeat is due. The mean wait is one interval for each node.
//
// It returns zero if there is no heartbeat. It also does so while a heartbeat that is due waits for the nodes to be
// counted again, since a cluster that has grown puts it off.
func (h *heartbeat) dueAt(now time.Time) time.Time {
	if h.interval == 0 || h.since.IsZero() {
		return time.Time{}
	}
	counted := h.lastCount.Load()
	longest := min(float64(2*counted.nodes-1)*float64(h.interval), float64(longestSilence))
	due := h.since.Add(h.interval + time.Duration(h.share*max(0, longest-float64(h.interval))))
	if !due.After(now) && counted.at.Before(due) {
		h.counting.Request()
		return time.Time{}
	}
	return due
}

// CountNodes counts the cluster's nodes before each heartbeat until ctx ends, and then calls wake.
func (w *Writer) CountNodes(ctx context.Context, count func(context.Context) (int64, error), wake func()) {
	h := w.heartbeat
	h.counting.Run(ctx, func(ctx context.Context) error {
		nodes, err := count(ctx)
		if err != nil {
			nodes = cmp.Or(h.lastCount.Load().nodes, assumedNodes)
		}
		h.lastCount.Store(&nodeCount{time.Now(), nodes, err})
		wake()
		return err
	})
}
