package exporter

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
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

	nodes int64
	// at is when the next beat is due, and countAt when the next count may be made.
	at, countAt time.Time
	counted     bool
	outage      backoff.Outage
	err         error
}

func (h *heartbeat) isDue(now time.Time) bool {
	return !h.at.IsZero() && !now.Before(h.at)
}

// settle plans the next beat after a cycle that began at began and worked. It returns when the heartbeat next needs a cycle.
func (h *heartbeat) settle(ctx context.Context, began time.Time, wrote bool) time.Time {
	if h.interval == 0 {
		return time.Time{}
	}
	now := time.Now()
	if h.isDue(began) {
		h.counted = false
	}
	recounted := !h.counted && !now.Before(h.countAt) && h.recount(ctx)
	if wrote || recounted || h.at.IsZero() || h.isDue(began) {
		h.at = now.Add(silence(h.interval, h.nodes))
	}
	if !h.counted {
		return earliest(h.at, h.countAt)
	}
	return h.at
}

func (h *heartbeat) recount(ctx context.Context) bool {
	nodes, err := h.count(ctx)
	switch h.err, h.counted = err, err == nil; {
	case err == nil:
		h.nodes = nodes
		h.outage.End()
		return true
	case apierrors.IsForbidden(err):
		h.countAt = time.Now().Add(kube.AskAgainAfter)
	default:
		h.countAt = time.Now().Add(h.outage.Fail())
	}
	if h.nodes == 0 {
		h.nodes = assumedNodes
	}
	return false
}

// silence draws a wait whose mean is nodes intervals, up to longestSilence.
func silence(interval time.Duration, nodes int64) time.Duration {
	longest := time.Duration(min(float64(2*nodes-1)*float64(interval), float64(longestSilence)))
	if longest <= interval {
		return interval
	}
	return interval + rand.N(longest-interval)
}
