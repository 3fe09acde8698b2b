package exporter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// tornPatience outlasts every wait that vetting ends by itself.
const tornPatience = vetting.LostAfter + 5*time.Second

// cycle is one reading and at most one write.
type cycle struct {
	*Exporter
	Outcome
	began time.Time
	pods  kube.State[node.Pod]
	node  kube.State[kube.Node]
}

func (e *Exporter) cycle(ctx context.Context, began time.Time) Outcome {
	c := cycle{Exporter: e, began: began}
	if e.View != nil {
		c.pods, c.node = e.View.Pods.State(), e.View.Node.State()
	}
	c.takeCauses()
	stage, err := c.run(ctx)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, nrtupdater.ErrChanged) && c.conflicts.Allow():
		// An edit that crossed ours is no fault. Look again at once.
		c.Report = nil
		e.pace.fresh = e.pace.fresh.With(notification.Wakeup{Causes: notification.Cluster, Since: began})
	default:
		c.Err, c.Failed = err, stage
		retryAt := time.Now().Add(e.failures.fail(stage, err))
		e.pace.wakeAt(retryAt)
		if stage == Publish {
			e.pace.quietUntil = retryAt
		}
	}
	return c.Outcome
}

func (c *cycle) takeCauses() {
	fresh := c.pace.begin(c.began)
	c.recheck.woken(c.began, fresh.Causes, c.pods.Status == kube.Current)
	if c.owed = c.owed.With(fresh); c.recheck.isDue(c.began) {
		c.owed = c.owed.With(notification.Wakeup{Causes: notification.Kubelet, Since: c.began})
	}
	if fresh.Causes.Has(notification.Touch) {
		c.touched = c.touched.With(fresh)
	}
	if fresh.Causes.Has(notification.Poll) {
		c.Scanner.Refresh()
		// Without a watch, only asking shows that the object was deleted or edited.
		if c.View != nil && c.View.Topology.State().Status == kube.Forbidden {
			c.Store.Forget()
		}
	}
	c.Reason = nrtupdater.RTEUpdatePeriodic
	if c.published != nil && (c.owed.Causes | c.touched.Causes).Has(events) {
		c.Reason = nrtupdater.RTEUpdateReactive
	}
	if !c.lastBegan.IsZero() {
		c.Slept = c.began.Sub(c.lastBegan)
	}
	c.lastBegan = c.began
}

func (c *cycle) run(ctx context.Context) (Stage, error) {
	// Old Pods would give a fingerprint for a state that is gone.
	if c.pods.Status == kube.Failing {
		return Publish, c.pods.Err
	}
	if c.node.Status == kube.Failing {
		return Publish, c.node.Err
	}
	input, err := c.Scanner.Scan(ctx, c.pods, c.node.Items)
	if c.ScanTook = time.Since(c.began); err != nil {
		c.tornSince = time.Time{}
		return Scan, err
	}
	c.recheck.stateFilesSeen = c.recheck.stateFilesSeen || len(input.Reading.State.Read) > 0
	c.pace.hasPods, c.pace.lagging = input.Reading.HasObjects, !input.Verdict.LagSince.IsZero()
	if input.Verdict.Torn != nil {
		return Scan, c.holdBack(input.Verdict)
	}
	c.tornSince = time.Time{}

	if c.View != nil && c.View.Topology.State().Status == kube.Failing {
		c.Store.Forget()
	}
	stored, err := c.Store.Stored(ctx)
	if input.Published = c.devices; c.published == nil && stored != nil {
		input.Published = consumer.Devices(stored.Zones)
	}
	c.Report = accounting.Build(input)
	defer c.warn()
	if err == nil {
		err = c.publish(ctx, stored, input.Reading.At)
	}
	if err != nil {
		return Publish, err
	}
	c.settle(ctx, input.Verdict)
	return "", nil
}

// holdBack plans to replace a torn reading. It returns an error once readings have been torn for too long.
func (c *cycle) holdBack(verdict vetting.Verdict) error {
	c.Torn, c.tornSince = verdict.Torn, earliest(c.tornSince, c.began)
	c.Log.Debug("holding back a torn reading", "reason", verdict.Torn.Reason, "detail", verdict.Torn.Detail)
	c.pace.wakeAt(c.recheck.afterTorn(time.Now(), verdict.LagSince))
	if c.began.Sub(c.tornSince) > tornPatience {
		return verdict.Torn
	}
	return nil
}

// settle does what follows a cycle that worked.
func (c *cycle) settle(ctx context.Context, verdict vetting.Verdict) {
	c.owed, c.devices = notification.Wakeup{}, c.Report.Devices()
	c.failures.succeed()
	awaitsEnd := slices.ContainsFunc(c.Report.Pods, func(pod accounting.Pod) bool { return pod.Object == nil && len(pod.Holdings) > 0 })
	c.recheck.afterGood(time.Now(), verdict.LagSince, c.pods.Status == kube.Current, awaitsEnd)
	c.pace.wakeAt(c.recheck.at)
	c.pace.wakeAt(c.Scanner.RetryAt())
	c.pace.wakeAt(c.heartbeat.settle(ctx, c.began, c.Wrote != ""))
	if c.touched.Causes != 0 {
		c.pace.wakeAt(whenAllowed(c.touches, time.Now(), 1))
	}
}

// warn logs what is new among the things that the exporter goes without.
func (c *cycle) warn() {
	warnings := slices.Concat(c.Report.Warnings, c.Scanner.Warnings())
	if c.pods.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of pods: the fingerprint is taken from the kubelet's list, which a finished pod makes differ from the scheduler's, and what init containers hold is not counted")
	}
	if c.node.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of nodes: the object gets no owner, and a failed device plugin shows at the next poll")
	}
	if c.View != nil && c.View.Topology.State().Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no watch of noderesourcetopologies: a deleted or edited object is restored at the next poll")
	}
	if c.heartbeat.err != nil {
		warnings = append(warnings, fmt.Sprintf("noderesourcetopologies cannot be listed to count the nodes: the heartbeat assumes %d", c.heartbeat.nodes))
	}
	if c.rival.isActive(c.began) {
		warnings = append(warnings, "someone keeps overwriting the object, so restoring it backs off: is another exporter running on this node?")
	}
	c.warnings.Set(warnings...)

	policy := c.Report.Policy
	if summary := fmt.Sprint(policy); policy.Source != "" && summary != c.loggedPolicy {
		c.loggedPolicy = summary
		c.Log.Info("kubelet policies", "source", policy.Source, "topology", policy.Topology, "scope", policy.Scope, "cpu", policy.CPU, "memory", policy.Memory)
	}
}
