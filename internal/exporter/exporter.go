// Package exporter is the loop that reads a node, and hands each report to its publishers. Start with Exporter.cycle in
// cycle.go. plan.go decides when the kubelet is called.
//
// One goroutine runs every cycle, so no reading overtakes another. An event that arrives during a cycle causes one more
// cycle. A failed write is followed by a new reading, and old data is never sent again.
package exporter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/monitor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

const (
	// stuckAfter is far more than the deadlines of a cycle's calls add up to.
	stuckAfter = time.Minute
	// oneShotPatience is how long a single run retries a failure.
	oneShotPatience = 3 * time.Second
)

// Options are the loop's parts and settings.
type Options struct {
	Log     *slog.Logger
	Trigger *notification.Trigger
	// Cluster returns what the API server's watches have brought. They fire the trigger.
	Cluster    func() kube.ViewState
	Scanner    *source.Scanner
	Exclusions accounting.Exclusions
	// Stored returns the object of an earlier run, or nil.
	Stored     func(context.Context, *Cycle) (*v1alpha2.NodeResourceTopology, Due, error)
	Publishers []Publisher
	Observers  []Observer
	// OneShot ends the loop at the first cycle that works.
	OneShot bool
}

// Exporter is the loop and what it remembers.
type Exporter struct {
	options  Options
	ledger   *ledger.Ledger
	reports  accounting.Builder
	agenda   agenda
	monitor  monitor.Monitor
	failures failures
	warnings logging.Warnings

	// kubeletErr is from the last call.
	kubeletErr    error
	kubeletOutage backoff.Outage
	// hasRecalled tells that the object of an earlier run has been looked at.
	hasRecalled     bool
	incompleteSince time.Time
	loggedPolicy    string
	busySince       atomic.Pointer[time.Time]
}

// New returns a loop that is not running yet.
func New(options Options) *Exporter {
	return &Exporter{
		options: options, ledger: ledger.New(), failures: failures{log: options.Log}, warnings: logging.Warnings{Log: options.Log},
	}
}

// Run turns the loop until ctx ends. Only with OneShot does it end by itself, or fail.
func (e *Exporter) Run(ctx context.Context) error {
	e.options.Trigger.Fire(notification.Poll)
	var lastBegan time.Time
	for {
		wakeup := e.wait(ctx)
		began := time.Now()
		e.busySince.Store(&began)
		outcome := e.cycle(ctx, &Cycle{
			Began: began, Slept: began.Sub(cmp.Or(lastBegan, began)), Wakeup: wakeup, Cluster: e.options.Cluster(),
		})
		e.busySince.Store(nil)
		lastBegan = began
		if ctx.Err() != nil {
			break
		}
		e.failures.note(outcome, e.options.Cluster())
		for _, observer := range e.options.Observers {
			observer.Observe(outcome)
		}
		hasGivenUp := outcome.Err != nil && e.failures.length() > oneShotPatience
		if e.options.OneShot && (outcome.Worked || hasGivenUp) {
			return outcome.Err
		}
	}
	if e.options.OneShot {
		return errors.New("stopped before the object was written")
	}
	return nil
}

// wait returns when something has happened, when the plan calls for a cycle, or when ctx has ended.
func (e *Exporter) wait(ctx context.Context) notification.Wakeup {
	var alarm <-chan time.Time
	if at := plan(e.agenda, time.Now()).cycleAt; !at.IsZero() {
		alarm = time.After(time.Until(at))
	}
	var wakeup notification.Wakeup
	for {
		select {
		case <-ctx.Done():
			return wakeup
		case <-alarm:
			return wakeup.With(e.options.Trigger.Take())
		case <-e.options.Trigger.Ready():
			wakeup = wakeup.With(e.options.Trigger.Take())
		}
		// A touch only asks for a call to the kubelet. If a call is already waiting for the rate limit, that call will
		// answer the touch too.
		joinsCall := wakeup.Causes == notification.Touch && e.agenda.wanted != 0
		if !joinsCall && !e.options.Cluster().IsStarting() {
			return wakeup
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
