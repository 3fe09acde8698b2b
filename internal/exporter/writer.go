package exporter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// The limit on writes of real changes only guards the API server against a source that flaps.
// A node's worth of pods can start at once within it.
const (
	changesPerSecond = 50
	changesAtOnce    = 250
)

var errNoNode = errors.New("there is no Node of this name, so the object is not created: the garbage collector would delete it (is --hostname right?)")

// draft is what a cycle has for the writer.
type draft struct {
	content nrtupdater.Content
	reading *node.Reading
	cluster kube.Cluster
	causes  notification.Wakeup
	began   time.Time
	// kubeletFails rules out the writes that only say that the object is still right.
	kubeletFails bool
}

// writer carries out what decide decides, and spares an API server that fails.
type writer struct {
	options Options
	// published is the last object known to be right, or nil before the first cycle that worked.
	published *v1alpha2.NodeResourceTopology
	// isUpToDate is false while a write is put off.
	isUpToDate bool
	// touch holds the touches that no write has acknowledged yet.
	touch            notification.Wakeup
	changes, touches *rate.Limiter
	rival            *backoff.Rival
	heartbeat        heartbeat

	// err is repeated, with no request, until retryAt.
	err         error
	outage      backoff.Outage
	retryAt     time.Time
	hadConflict bool
}

func newWriter(options Options) *writer {
	return &writer{
		options: options, changes: rate.NewLimiter(changesPerSecond, changesAtOnce), touches: rate.NewLimiter(options.TouchLimit, 1),
		rival: backoff.NewRival(), heartbeat: heartbeat{interval: options.Heartbeat, count: options.CountNodes},
	}
}

// notice takes the causes of a cycle, and tells whether a touch needs the kubelet to be asked.
func (w *writer) notice(wakeup notification.Wakeup, cluster kube.Cluster, now time.Time) bool {
	// An event from the API server shows that it may work again.
	if wakeup.Causes.Has(notification.Cluster) {
		w.retryAt = time.Time{}
	}
	// Without a watch, only asking shows that the object was deleted or edited.
	if status := cluster.Topology.Status; status == kube.Failing || status == kube.Forbidden && wakeup.Causes.Has(notification.Poll) {
		w.options.Store.Forget()
	}
	if wakeup.Causes.Has(notification.Touch) {
		w.touch = w.touch.With(wakeup)
		return true
	}
	return w.touch.Causes != 0 && !backoff.WhenAllowed(w.touches, now, 1).After(now)
}

// stored returns the object in the API server, or nil if there is none.
func (w *writer) stored(ctx context.Context, cluster kube.Cluster) (*v1alpha2.NodeResourceTopology, error) {
	switch {
	case time.Now().Before(w.retryAt):
		return nil, w.err
	// One request is enough to find out when the server is back.
	case cluster.Node.Status == kube.Failing:
		return nil, w.fail(cluster.Node.Err)
	// Pods that were never listed are not even a guess.
	case cluster.Pods.Status == kube.Failing && !cluster.Pods.WasListed:
		return nil, w.fail(cluster.Pods.Err)
	}
	stored, err := w.options.Store.Stored(ctx)
	if err != nil {
		return nil, w.fail(err)
	}
	return stored, nil
}

func (w *writer) fail(err error) error {
	w.err, w.retryAt = err, time.Now().Add(w.outage.Fail())
	return err
}

// publish writes the draft if there is a reason to. It returns the outcome with that added, and when to decide again.
func (w *writer) publish(ctx context.Context, outcome Outcome, d draft) (Outcome, time.Time) {
	stored, err := w.stored(ctx, d.cluster)
	if err != nil {
		return outcome.failed(Publish, err), w.retryAt
	}
	if owner := d.cluster.Node; w.options.OwnedByNode && len(owner.Items) > 0 {
		d.content.NodeUID = owner.Items[0].UID
	} else if w.options.OwnedByNode && owner.WasListed && stored == nil {
		return outcome.failed(Publish, w.fail(errNoNode)), w.retryAt
	}
	if w.isUpToDate = d.content.Matches(stored); w.isUpToDate {
		if w.published == nil {
			w.heartbeat.restart(d.began)
		}
		w.published = stored
	}
	w.heartbeat.countIfDue(ctx, d.began)

	if decided := decide(w.situation(d), d.began); decided.write != noWrite {
		outcome, err = w.write(ctx, outcome, d, decided.write)
	}
	// An edit that crossed ours is no fault, unless it happens again.
	if errors.Is(err, nrtupdater.ErrChanged) && !w.hadConflict {
		w.hadConflict, outcome.Report = true, nil
		return outcome, d.began
	} else if err != nil {
		return outcome.failed(Publish, w.fail(err)), w.retryAt
	}
	if outcome.Wrote != "" && stored == nil {
		outcome.Wrote = Create
	}
	w.hadConflict = false
	w.outage.End()
	return outcome, backoff.Earliest(decide(w.situation(d), d.began).at, w.heartbeat.retryAt)
}

func (w *writer) situation(d draft) situation {
	return situation{
		storedDiffers: !w.isUpToDate, nodeChanged: !w.isUpToDate && !d.content.Matches(w.published),
		isTouched: w.touch.Causes != 0, hasListed: !d.reading.SkippedList, kubeletFails: d.kubeletFails,
		changeAt: backoff.WhenAllowed(w.changes, d.began, 1), restoreAt: w.rival.RestoreAt(d.began),
		touchAt: backoff.WhenAllowed(w.touches, d.began, 1), beatAt: w.heartbeat.dueAt(),
	}
}

func (w *writer) write(ctx context.Context, outcome Outcome, d draft, why purpose) (Outcome, error) {
	causes := d.causes.With(w.touch)
	switch why {
	case acknowledgeTouch:
		outcome.Reason = nrtupdater.RTEUpdateReactive
	case beat:
		outcome.Reason, causes = nrtupdater.RTEUpdatePeriodic, notification.Wakeup{}
	default:
	}
	stamp := nrtupdater.Stamp{Reason: outcome.Reason, ReadAt: d.reading.At}
	if w.options.ExposeTiming {
		stamp.Timing = &nrtupdater.Timing{Interval: w.options.PollInterval, Slept: outcome.Slept}
	}
	writeBegan := time.Now()
	written, err := w.options.Store.Write(ctx, d.content, stamp)
	if err != nil {
		return outcome, err
	}
	outcome.Wrote, outcome.WriteTook, outcome.Latency = Update, time.Since(writeBegan), time.Since(cmp.Or(causes.Since, d.began))
	w.options.Log.Debug("wrote the object", "reason", outcome.Reason, "resourceVersion", written.ResourceVersion, "fingerprint", outcome.Fingerprint.Value)

	switch why {
	case publishChange:
		w.changes.ReserveN(d.began, 1)
	case restore:
		w.rival.Restored(d.began)
	case acknowledgeTouch:
		w.touches.ReserveN(d.began, 1)
	default:
	}
	if outcome.Reason == nrtupdater.RTEUpdateReactive && !d.reading.SkippedList {
		w.touch = notification.Wakeup{}
	}
	w.published, w.isUpToDate = written, true
	w.heartbeat.restart(time.Now())
	return outcome, nil
}
