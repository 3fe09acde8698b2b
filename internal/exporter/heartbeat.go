package exporter

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	count    func(context.Context) (int64, error)

	// nodes is zero until the first count.
	nodes int64
	// since is the last write, and share is how far into the range of possible waits the next beat lies, from 0 to 1.
	since time.Time
	share float64

	countedAt, retryAt time.Time
	outage             backoff.Outage
	err                error
}

// restart begins the wait for the next beat.
func (h *heartbeat) restart(now time.Time) {
	// A fleet that starts together would beat at half its rate at first. So the first wait is drawn like the rest
	// of one that is already under way, in which short remainders are likelier.
	if h.share = rand.Float64(); h.since.IsZero() {
		h.share = 1 - math.Sqrt(h.share)
	}
	h.since = now
}

// dueAt returns zero if there is no heartbeat. The mean wait is one interval for each node.
func (h *heartbeat) dueAt() time.Time {
	if h.interval == 0 || h.since.IsZero() {
		return time.Time{}
	}
	longest := min(float64(2*h.nodes-1)*float64(h.interval), float64(longestSilence))
	return h.since.Add(h.interval + time.Duration(h.share*max(0, longest-float64(h.interval))))
}

// countIfDue counts the nodes just before a beat. If the cluster has grown, that puts the beat off.
func (h *heartbeat) countIfDue(ctx context.Context, now time.Time) {
	isDue := func(at time.Time) bool { return !at.IsZero() && !now.Before(at) && h.countedAt.Before(at) }
	if !isDue(h.dueAt()) && !isDue(h.retryAt) {
		return
	}
	nodes, err := h.count(ctx)
	switch h.countedAt, h.err = now, err; {
	case err == nil:
		h.nodes, h.retryAt = nodes, time.Time{}
		h.outage.End()
	case apierrors.IsForbidden(err):
		h.nodes, h.retryAt = cmp.Or(h.nodes, assumedNodes), time.Now().Add(h.outage.Refuse())
	default:
		h.nodes, h.retryAt = cmp.Or(h.nodes, assumedNodes), time.Now().Add(h.outage.Fail())
	}
}
