package daemon

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// conditions mirrors the loop's health in the readiness gates of the exporter's own pod.
type conditions struct {
	wanted atomic.Pointer[gates]
	// writing runs in the background, so the loop never waits for it.
	writing *backoff.Task
}

// gates has the status of each of the two conditions. An empty one is not known yet.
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
	c := &conditions{writing: backoff.NewTask()}
	c.wanted.Store(new(gates))
	d.observe(c)
	warnings := d.warnings()
	write := func(ctx context.Context) error {
		err := d.api.SetConditions(ctx, d.OwnPod, c.wanted.Load().conditions())
		// The loop reports an API server that fails, and a conflict with the kubelet is routine.
		if err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			warnings.SetError("the pod's readiness conditions are not set", err)
		}
		return err
	}
	d.spawn(func(ctx context.Context) { c.writing.Run(ctx, write) })
}

func (c *conditions) Observe(outcome exporter.Outcome) {
	next := *c.wanted.Load()
	if outcome.Report != nil {
		next.fetched = corev1.ConditionTrue
	}
	switch {
	case outcome.Failed == exporter.Scan:
		next.fetched = corev1.ConditionFalse
	case outcome.Failed == exporter.Publish:
		next.updated = corev1.ConditionFalse
	case outcome.Worked:
		next.updated = corev1.ConditionTrue
	}
	if last := c.wanted.Swap(&next); *last != next {
		c.writing.Request()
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
