// Package object publishes the node's NodeResourceTopology. It writes only when there is a reason to: a change, someone
// else's edit, a touch or the heartbeat. Start with Writer.Publish, and with decide for the reasons.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// The limit on writes of real changes only guards the API server against a source that flaps.
// A node's worth of pods can start at once within it.
const (
	changesPerSecond = 50
	changesAtOnce    = 250
)

var errNoNode = errors.New("there is no Node of this name, so the object is not created: " +
	"the garbage collector would delete it (is --hostname right?)")

// Store is where the object is kept.
type Store interface {
	Stored(context.Context) (*v1alpha2.NodeResourceTopology, error)
	Write(context.Context, nrtupdater.Content, nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error)
	Forget()
}

// Options are the writer's parts and settings.
type Options struct {
	Log     *slog.Logger
	Profile nrt.Profile
	Store   Store
	// Observers are told of each cycle, and must not block.
	Observers []func(Result)

	// OwnPod is empty for an exporter that has none.
	OwnPod node.PodName
	// OwnedByNode makes the Node the object's owner.
	OwnedByNode bool
	// TouchLimit limits the writes that only acknowledge a touch.
	TouchLimit rate.Limit
	// Heartbeat is how often the cluster as a whole needs a write, or zero. It needs CountNodes to run.
	Heartbeat time.Duration
	// ExposeTiming publishes PollInterval and the time slept.
	ExposeTiming bool
	PollInterval time.Duration
}

// Operation is the verb of a write.
type Operation string

// The operations.
const (
	Create Operation = "create"
	Update Operation = "update"
)

// Result is what the writer made of one cycle.
type Result struct {
	Fingerprint nrt.Fingerprint
	// Wrote is empty if nothing was written, and so is the rest.
	Wrote  Operation
	Reason nrtupdater.Reason
	Took   time.Duration
	// Latency is the time from the first cause to the end of the write.
	Latency time.Duration
}

// Writer is the exporter.Publisher of the object. It writes when decide says so, and backs off while the API server
// fails.
type Writer struct {
	options Options
	// published is the last object known to be right, or nil before the first cycle that worked.
	published *v1alpha2.NodeResourceTopology
	// pending has the causes of the cycles since the object was last up to date. touch has the touches that await an
	// acknowledgement.
	pending, touch notification.Wakeup

	changes, touches *rate.Limiter
	rival            *backoff.Rival
	heartbeat        *heartbeat
	warnings         logging.Warnings

	// err is the last failure. It is returned again, without a request, until retryAt.
	err         error
	outage      backoff.Outage
	retryAt     time.Time
	hadConflict bool
}

// NewWriter returns a writer that has published nothing.
func NewWriter(options Options) *Writer {
	return &Writer{
		options:   options,
		changes:   rate.NewLimiter(changesPerSecond, changesAtOnce),
		touches:   rate.NewLimiter(options.TouchLimit, 1),
		rival:     backoff.NewRival(),
		heartbeat: newHeartbeat(options.Heartbeat),
		warnings:  logging.Warnings{Log: options.Log},
	}
}

// Stored returns the object in the API server, or nil if there is none. With an error, it tells when to try again.
func (w *Writer) Stored(ctx context.Context, c *exporter.Cycle) (*v1alpha2.NodeResourceTopology, exporter.Due, error) {
	causes := c.Wakeup.Causes
	// Without a watch, only asking shows that the object was deleted or edited.
	if status := c.Cluster.Topology.Status; status == kube.Failing || status == kube.Forbidden && causes.Has(notification.Poll) {
		w.options.Store.Forget()
	}
	var stored *v1alpha2.NodeResourceTopology
	var err error
	switch {
	// An event from the API server shows that it may work again.
	case time.Now().Before(w.retryAt) && !causes.Has(notification.Cluster):
		return nil, exporter.Due{CycleAt: w.retryAt}, w.err
	// One request is enough to find out when the server is back.
	case c.Cluster.Node.Status == kube.Failing:
		err = c.Cluster.Node.Err
	// Without a first list of Pods, the fingerprint would be that of an empty node.
	case c.Cluster.Pods.Status == kube.Failing && !c.Cluster.Pods.WasListed:
		err = c.Cluster.Pods.Err
	default:
		stored, err = w.options.Store.Stored(ctx)
	}
	if err != nil {
		return nil, w.fail(err), err
	}
	w.retryAt = time.Time{}
	return stored, exporter.Due{}, nil
}

func (w *Writer) fail(err error) exporter.Due {
	w.err = err
	w.retryAt = time.Now().Add(w.outage.Fail())
	return exporter.Due{CycleAt: w.retryAt}
}

// Publish writes the cycle's object if there is a reason to.
func (w *Writer) Publish(ctx context.Context, c *exporter.Cycle) (exporter.Due, error) {
	w.pending = w.pending.With(c.Wakeup)
	if c.Wakeup.Causes.Has(notification.Touch) {
		w.touch = w.touch.With(c.Wakeup)
	}
	object := w.options.Profile.Object(c.Report)
	object.Content.Annotations = map[string]string{health.StatusAnnotation: health.StatusOf(w.options.OwnPod, c.Findings).Encode()}
	result := Result{Fingerprint: object.Fingerprint}
	due, err := w.publish(ctx, c, object.Content, &result)
	w.warn(c.Cluster)
	for _, observe := range w.options.Observers {
		observe(result)
	}
	return due, err
}

func (w *Writer) publish(ctx context.Context, c *exporter.Cycle, content nrtupdater.Content, result *Result) (exporter.Due, error) {
	stored, due, err := w.Stored(ctx, c)
	if err != nil {
		return due, err
	}
	if owner := c.Cluster.Node; w.options.OwnedByNode && len(owner.Items) > 0 {
		content.NodeUID = owner.Items[0].UID
	} else if w.options.OwnedByNode && owner.WasListed && stored == nil {
		return w.fail(errNoNode), errNoNode
	}
	isUpToDate := content.Matches(stored)
	if isUpToDate {
		if w.published == nil {
			w.heartbeat.restart(c.Began)
		}
		w.published = stored
	}

	decided := decide(w.writeInputs(c, content, isUpToDate), c.Began)
	if decided.write != noWrite {
		err := w.write(ctx, c, content, decided.write, result)
		// A conflict with someone else's edit is no failure, unless it happens twice in a row.
		if errors.Is(err, nrtupdater.ErrChanged) && !w.hadConflict {
			w.hadConflict = true
			return exporter.Due{CycleAt: c.Began}, exporter.ErrTryAgain
		}
		if err != nil {
			return w.fail(err), err
		}
		if stored == nil {
			result.Wrote = Create
		}
		isUpToDate = true
		decided = decide(w.writeInputs(c, content, isUpToDate), c.Began)
	}
	w.hadConflict = false
	w.outage.End()
	if isUpToDate && !c.AwaitsCall {
		w.pending = notification.Wakeup{}
	}
	return decided.due, nil
}

func (w *Writer) writeInputs(c *exporter.Cycle, content nrtupdater.Content, isUpToDate bool) writeInputs {
	return writeInputs{
		storedDiffers: !isUpToDate,
		nodeChanged:   !isUpToDate && !content.Matches(w.published),
		isTouched:     w.touch.Causes != 0,
		hasListed:     !c.Report.Reading.SkippedList,
		changeAt:      backoff.WhenAllowed(w.changes, c.Began),
		restoreAt:     w.rival.RestoreAt(c.Began),
		touchAt:       backoff.WhenAllowed(w.touches, c.Began),
		beatAt:        w.heartbeat.dueAt(c.Began),
	}
}

func (w *Writer) write(ctx context.Context, c *exporter.Cycle, content nrtupdater.Content, why purpose, result *Result) error {
	causes := w.pending.With(w.touch)
	if why == beat {
		causes = notification.Wakeup{}
	}
	stamp := nrtupdater.Stamp{Reason: ReasonOf(causes), ReadAt: c.Report.Reading.At}
	// The first write reacts to nothing.
	if w.published == nil && why != acknowledgeTouch {
		stamp.Reason = nrtupdater.RTEUpdatePeriodic
	}
	if w.options.ExposeTiming {
		stamp.Timing = &nrtupdater.Timing{Interval: w.options.PollInterval, Slept: c.Slept}
	}
	began := time.Now()
	written, err := w.options.Store.Write(ctx, content, stamp)
	if err != nil {
		return err
	}
	*result = Result{result.Fingerprint, Update, stamp.Reason, time.Since(began), time.Since(cmp.Or(causes.Since, c.Began))}
	w.options.Log.Debug("wrote the object", "reason", stamp.Reason,
		"resourceVersion", written.ResourceVersion, "fingerprint", result.Fingerprint.Value)

	switch why {
	case publishChange:
		w.changes.ReserveN(c.Began, 1)
	case restore:
		w.rival.Restored(c.Began)
	case acknowledgeTouch:
		w.touches.ReserveN(c.Began, 1)
	default:
	}
	if stamp.Reason == nrtupdater.RTEUpdateReactive && !c.Report.Reading.SkippedList {
		w.touch = notification.Wakeup{}
	}
	w.published = written
	w.heartbeat.restart(time.Now())
	return nil
}

// ReasonOf returns "reactive" if an event is among the causes of a cycle, and otherwise "periodic".
func ReasonOf(wakeup notification.Wakeup) nrtupdater.Reason {
	if wakeup.Causes.Has(notification.Touch | notification.Kubelet | notification.Cluster) {
		return nrtupdater.RTEUpdateReactive
	}
	return nrtupdater.RTEUpdatePeriodic
}

func (w *Writer) warn(cluster kube.ViewState) {
	var warnings []string
	if cluster.Topology.Status == kube.Forbidden {
		warnings = append(warnings,
			"the role allows no watch of noderesourcetopologies: a deleted or edited object is restored at the next poll")
	}
	if counted := w.heartbeat.lastCount.Load(); counted.err != nil {
		warnings = append(warnings, fmt.Sprintf("noderesourcetopologies cannot be listed to count the nodes: the heartbeat assumes %d",
			counted.nodes))
	}
	if w.rival.IsActive(time.Now()) {
		warnings = append(warnings,
			"someone keeps overwriting the object, so restoring it backs off: is another exporter running on this node?")
	}
	w.warnings.Set(warnings...)
}
