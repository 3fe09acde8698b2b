package exporter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

var errNoNode = errors.New("there is no Node of this name, so the object is not created: the garbage collector would delete it (is --hostname right?)")

// publish writes the report if there is a reason to.
func (c *cycle) publish(ctx context.Context, stored *v1alpha2.NodeResourceTopology, readAt time.Time) error {
	content := consumer.Content(c.Report)
	if c.OwnedByNode && c.node.Status == kube.Current {
		if len(c.node.Items) > 0 {
			content.NodeUID = c.node.Items[0].UID
		} else if stored == nil {
			return errNoNode
		}
	}
	if !c.shouldWrite(content, stored) {
		return nil
	}
	stamp := nrtupdater.Stamp{Reason: c.Reason, ReadAt: readAt}
	if c.ExposeTiming {
		stamp.Timing = &nrtupdater.Timing{Interval: c.PollInterval, Slept: c.Slept}
	}
	writeBegan := time.Now()
	written, err := c.Store.Write(ctx, content, stamp)
	if err != nil {
		return err
	}
	if c.Wrote = Update; stored == nil {
		c.Wrote = Create
	}
	c.WriteTook, c.Latency = time.Since(writeBegan), time.Since(cmp.Or(c.owed.With(c.touched).Since, c.began))
	if c.Reason == nrtupdater.RTEUpdateReactive {
		c.touched = notification.Wakeup{}
	}
	c.published = written
	c.Log.Debug("wrote the object", "reason", c.Reason, "resourceVersion", written.ResourceVersion, "fingerprint", c.Report.Fingerprint.Value)
	return nil
}

func (c *cycle) shouldWrite(content nrtupdater.Content, stored *v1alpha2.NodeResourceTopology) bool {
	now := time.Now()
	if !content.Matches(stored) {
		if !content.Matches(c.published) {
			c.recheck.changed(now)
			return true
		}
		// The node is as it was, so someone else has changed the object. Retrying a failed restore is not a new one.
		if c.failures.stage == Publish {
			return true
		}
		if at := c.rival.restoreAt(now); at.After(now) {
			c.pace.wakeAt(at)
			return c.touched.Causes != 0 && c.touches.AllowN(now, 1)
		}
		return true
	}
	isFirst := c.published == nil
	c.published = stored
	if !isFirst && c.touched.Causes != 0 && (c.touches.AllowN(now, 1) || c.heartbeat.isDue(c.began)) {
		return true
	}
	if c.heartbeat.isDue(c.began) {
		c.Reason, c.owed = nrtupdater.RTEUpdatePeriodic, notification.Wakeup{}
		return true
	}
	return false
}
