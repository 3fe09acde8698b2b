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
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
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
	// Cluster returns what the API server's watches have brought. They fire the trigger.
	Cluster    func() kube.Cluster
	Scanner    *source.Scanner
	Exclusions accounting.Exclusions
	Profile    consumer.Profile
	Store      Store
	// BeforeWrite, if set, gets each report as soon as it is made. It must not block.
	BeforeWrite func(*accounting.Report)
	Observers   []Observer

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
	options  Options
	ledger   *ledger.Ledger
	followUp followUp
	writer   *writer
	failures failures
	warnings logging.Warnings

	// pending holds the wake-ups since the last cycle that left nothing to do.
	pending notification.Wakeup
	// hasRecalled tells that the object of an earlier run has been looked at.
	hasRecalled                bool
	lastBegan, incompleteSince time.Time
	loggedPolicy               string
	busySince                  atomic.Pointer[time.Time]
}

// New returns a loop that is not running yet.
func New(options Options) *Exporter {
	return &Exporter{
		options: options, ledger: ledger.New(), writer: newWriter(options),
		failures: failures{log: options.Log}, warnings: logging.Warnings{Log: options.Log},
	}
}

// Run turns the loop until ctx ends. Only with OneShot does it end by itself, or fail.
func (e *Exporter) Run(ctx context.Context) error {
	e.options.Trigger.Fire(notification.Poll)
	for dueAt := (time.Time{}); ; {
		wakeup := e.wait(ctx, dueAt)
		began := time.Now()
		e.busySince.Store(&began)
		var outcome Outcome
		outcome, dueAt = e.cycle(ctx, wakeup, began)
		e.busySince.Store(nil)
		if ctx.Err() != nil {
			break
		}
		e.failures.note(outcome, e.options.Cluster())
		for _, observer := range e.options.Observers {
			observer.Observe(outcome)
		}
		if e.options.OneShot && (outcome.Worked() || outcome.Err != nil && e.failures.length() > oneShotPatience) {
			return outcome.Err
		}
	}
	if e.options.OneShot {
		return errors.New("stopped before the object was written")
	}
	return nil
}

// wait returns when something has happened, when dueAt has come unless it is zero, or when ctx has ended.
func (e *Exporter) wait(ctx context.Context, dueAt time.Time) (wakeup notification.Wakeup) {
	var alarm <-chan time.Time
	if !dueAt.IsZero() {
		alarm = time.After(time.Until(dueAt))
	}
	for {
		select {
		case <-ctx.Done():
			return wakeup
		case <-alarm:
			return wakeup.With(e.options.Trigger.Take())
		case <-e.options.Trigger.Ready():
			wakeup = wakeup.With(e.options.Trigger.Take())
			// A touch only asks for a call. If one is already waiting for its turn, the touch waits with it.
			joinsCall := wakeup.Causes == notification.Touch && !e.options.Scanner.CallsDueAt(time.Now()).IsZero()
			if !joinsCall && !e.options.Cluster().IsStarting() {
				return wakeup
			}
		}
	}
}

// Alive returns an error if the loop has stopped turning. It may be called from any goroutine.
func (e *Exporter) Alive() error {
	if since := e.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return errors.New("a cycle has been running since " + since.Format(time.RFC3339))
	}
	return nil
}
