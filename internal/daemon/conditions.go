package daemon

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// conditions mirrors the loop's health in the readiness gates of the exporter's own pod.
type conditions struct {
	current gates
	// wanted holds the latest gates that have not been taken up. The loop never waits for their write.
	wanted chan gates
}

// gates are the two conditions' statuses. An empty one is not known yet.
type gates struct {
	fetched, updated corev1.ConditionStatus
}

func (d *daemon) addConditions() {
	if !d.PodReadiness || d.NoPublish || d.OneShot {
		return
	}
	if d.OwnPod.Namespace == "" || d.OwnPod.Name == "" {
		d.log.Info("pod readiness conditions are off: REFERENCE_NAMESPACE and REFERENCE_POD_NAME name no pod")
		return
	}
	c := &conditions{wanted: make(chan gates, 1)}
	d.observe(c)
	d.spawn(func(ctx context.Context) { d.writeConditions(ctx, c.wanted) })
}

func (c *conditions) Observe(outcome exporter.Outcome) {
	next := c.current
	if outcome.Report != nil {
		next.fetched = corev1.ConditionTrue
	}
	switch {
	case outcome.Failed == exporter.Scan:
		next.fetched = corev1.ConditionFalse
	case outcome.Failed == exporter.Publish:
		next.updated = corev1.ConditionFalse
	case outcome.Worked():
		next.updated = corev1.ConditionTrue
	}
	if next == c.current {
		return
	}
	c.current = next
	select {
	case <-c.wanted:
	default:
	}
	c.wanted <- next
}

func (d *daemon) writeConditions(ctx context.Context, wanted <-chan gates) {
	warnings := d.warnings()
	var outage backoff.Outage
	var latest gates
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case latest = <-wanted:
			if retry != nil {
				continue
			}
		case <-retry:
		}
		switch err := d.api.SetConditions(ctx, d.OwnPod, latest.conditions()); {
		case err == nil:
			retry = nil
			outage.End()
			warnings.Set()
		case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
			retry = time.After(outage.Refuse())
			warnings.SetError("the pod's readiness conditions are not set", err)
		default:
			// The loop reports an API server that fails, and a conflict with the kubelet is routine.
			retry = time.After(outage.Fail())
			d.log.Debug("cannot set the pod's readiness conditions", "cause", err)
		}
	}
}

func (g gates) conditions() []corev1.PodCondition {
	var known []corev1.PodCondition
	for _, condition := range []corev1.PodCondition{
		{Type: "PodresourcesFetched", Status: g.fetched, Reason: "ScanFailed"},
		{Type: "NodeTopologyUpdated", Status: g.updated, Reason: "UpdateFailed"},
	} {
		if condition.Status == corev1.ConditionTrue {
			condition.Reason = ""
		}
		if condition.Status != "" {
			known = append(known, condition)
		}
	}
	return known
}
