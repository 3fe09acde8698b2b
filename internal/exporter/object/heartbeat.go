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
	// counting counts the nodes in the background, and leaves the result in census.
	counting *backoff.Task
	census   atomic.Pointer[census]

	// since is the last write, and share is how far into the range of possible waits the next beat lies, from 0 to 1.
	since time.Time
	share float64
}

// census is the last attempt to count the nodes.
type census struct {
	at    time.Time
	nodes int64
	err   error
}

func newHeartbeat(interval time.Duration) *heartbeat {
	h := &heartbeat{interval: interval, counting: backoff.NewTask()}
	h.census.Store(new(census))
	return h
}

// restart begins the wait for the next beat.
func (h *heartbeat) restart(now time.Time) {
	h.share = rand.Float64()
	// A fleet that starts together would beat at half its rate at first. So the first wait is drawn like the rest
	// of one that is already under way, in which short remainders are likelier.
	if h.since.IsZero() {
		h.share = 1 - math.Sqrt(h.share)
	}
	h.since = now
}

// dueAt returns zero if there is no heartbeat, or while one waits for the nodes to be counted. If the cluster has
// grown, that puts it off. The mean wait is one interval for each node.
func (h *heartbeat) dueAt(now time.Time) time.Time {
	if h.interval == 0 || h.since.IsZero() {
		return time.Time{}
	}
	counted := h.census.Load()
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
			nodes = cmp.Or(h.census.Load().nodes, assumedNodes)
		}
		h.census.Store(&census{time.Now(), nodes, err})
		wake()
		return err
	})
}
