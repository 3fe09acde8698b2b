// Package exporter is the loop that keeps a node's object right.
//
// One goroutine runs every cycle, so no reading overtakes another. A cause that arrives during a cycle
// gives one more, and a failed write is followed by a new reading, never by a replay.
package exporter

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	// stuckAfter is far more than the deadlines of a cycle's calls add up to.
	stuckAfter = time.Minute
	// oneShotPatience is how long a single run retries a failure.
	oneShotPatience = 3 * time.Second
)

// Scanner takes vetted readings.
type Scanner interface {
	Scan(context.Context, kube.State[node.Pod], []kube.Node) (accounting.Input, error)
	Refresh()
	RetryAt() time.Time
	Warnings() []string
}

// Store is where the object is kept.
type Store interface {
	Stored(context.Context) (*v1alpha2.NodeResourceTopology, error)
	Write(context.Context, nrtupdater.Content, nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error)
	Forget()
}

// Options are the loop's parts and settings.
type Options struct {
	Log     *slog.Logger
	Trigger *notification.Trigger
	Scanner Scanner
	Store   Store
	// View is nil without an API server. Its mirrors fire the trigger.
	View      *kube.View
	Observers []Observer

	// OneShot ends the loop at the first cycle that works.
	OneShot bool
	// OwnedByNode makes the Node the object's owner.
	OwnedByNode bool
	// TouchLimit limits the writes that only acknowledge a touch.
	TouchLimit rate.Limit
	// Heartbeat is how often the cluster as a whole needs a write, or zero. CountNodes must be set with it.
	Heartbeat  time.Duration
	CountNodes func(context.Context) (int64, error)
	// ExposeTiming publishes PollInterval and the time slept.
	ExposeTiming bool
	PollInterval time.Duration
}

// Exporter is the loop and its memory.
type Exporter struct {
	Options
	pace      *pace
	recheck   recheck
	heartbeat heartbeat
	rival     *rival
	touches   *rate.Limiter
	// conflicts limits the writes that may cross someone else's before that counts as a failure.
	conflicts *rate.Limiter
	failures  failures
	warnings  logging.Warnings

	// owed is the causes that no cycle has answered yet. touched stays until a write acknowledges the touch.
	owed, touched notification.Wakeup
	lastBegan     time.Time
	tornSince     time.Time
	// published is the last object known to be right, or nil before the first cycle that worked.
	published    *v1alpha2.NodeResourceTopology
	devices      []accounting.ZoneDevice
	loggedPolicy string

	busySince atomic.Pointer[time.Time]
}

// New returns a loop that is not running yet.
func New(options Options) *Exporter {
	return &Exporter{
		Options:   options,
		pace:      newPace(),
		heartbeat: heartbeat{interval: options.Heartbeat, count: options.CountNodes},
		rival:     newRival(),
		touches:   rate.NewLimiter(options.TouchLimit, 1),
		conflicts: rate.NewLimiter(1, restoreBurst),
		failures:  failures{log: options.Log},
		warnings:  logging.Warnings{Log: options.Log},
	}
}

// Run turns the loop until ctx ends. Only with OneShot does it end by itself, or fail.
func (e *Exporter) Run(ctx context.Context) error {
	e.Trigger.Fire(notification.Poll)
	for e.wait(ctx) {
		began := time.Now()
		e.busySince.Store(&began)
		outcome := e.cycle(ctx, began)
		e.busySince.Store(nil)
		if ctx.Err() != nil {
			break
		}
		for _, observer := range e.Observers {
			observer.Observe(outcome)
		}
		if e.OneShot && (outcome.Worked() || outcome.Err != nil && e.failures.outage.Length() > oneShotPatience) {
			return outcome.Err
		}
	}
	if e.OneShot {
		return errors.New("stopped before the object was written")
	}
	return nil
}

// wait returns true when a cycle is due, and false when ctx has ended.
func (e *Exporter) wait(ctx context.Context) bool {
	for ctx.Err() == nil {
		e.pace.fresh = e.pace.fresh.With(e.Trigger.Take())
		var alarm <-chan time.Time
		if now := time.Now(); !e.isStarting() {
			if due := e.pace.due(now); due.Equal(now) {
				return true
			} else if !due.IsZero() {
				alarm = time.After(due.Sub(now))
			}
		}
		select {
		case <-ctx.Done():
		case <-e.Trigger.Ready():
		case <-alarm:
		}
	}
	return false
}

// isStarting tells whether a mirror has yet to hear from the API server, for better or worse.
func (e *Exporter) isStarting() bool {
	return e.View != nil && (e.View.Pods.State().Status == kube.Starting ||
		e.View.Node.State().Status == kube.Starting || e.View.Topology.State().Status == kube.Starting)
}

// Alive returns an error if the loop has stopped turning. It may be called from any goroutine.
func (e *Exporter) Alive() error {
	if since := e.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return errors.New("a cycle has been running since " + since.Format(time.RFC3339))
	}
	return nil
}
