package exporter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// incompletePatience is how long a starting kubelet may keep the first write back before that counts as a failure.
const incompletePatience = 20 * time.Second

// cycle takes one reading, and hands its report to the publishers.
func (e *Exporter) cycle(ctx context.Context, c *Cycle) Outcome {
	outcome := Outcome{Cycle: c}
	if err := e.recall(ctx, c); err != nil {
		outcome.fail(Publish, err)
		return outcome
	}

	reading := e.scan(ctx, c)
	// Most of what the kubelet writes has no bearing on the zones.
	if c.Wakeup.Causes == notification.Kubelet && e.agenda.wanted == 0 && !e.options.Scanner.FoundChange() {
		return outcome
	}
	statement := e.ledger.Update(reading)
	e.agenda.noteStatement(statement)
	c.AwaitsCall = e.agenda.wanted != 0
	c.Incomplete = statement.Incomplete
	if c.Incomplete != nil {
		outcome.fail(Scan, cmp.Or(c.KubeletErr, e.overdue(c)))
		return outcome
	}

	c.Report = e.reports.Next(statement, e.options.Exclusions)
	c.Findings, e.agenda.findingAt = e.monitor.Update(c.Report, e.options.Scanner.RelayErr())
	e.publish(ctx, &outcome)
	e.warn(c)
	if c.Cluster.Pods.Status == kube.Failing {
		outcome.fail(Publish, c.Cluster.Pods.Err)
	}
	outcome.fail(Scan, c.KubeletErr)
	return outcome
}

// recall reads the object of an earlier run, once. It has what the node itself may no longer tell: the names of failed
// device plugins, and the policy that the running kubelet started with.
func (e *Exporter) recall(ctx context.Context, c *Cycle) error {
	if e.hasRecalled {
		return nil
	}
	stored, due, err := e.options.Stored(ctx, c)
	// Until that works there is nothing to ask the kubelet for.
	e.agenda = agenda{publishers: due}
	if err != nil {
		return err
	}
	e.hasRecalled = true
	e.agenda.wanted = source.Everything
	if stored != nil {
		e.ledger.RecallDeviceNames(nrt.Devices(stored.Zones))
		e.options.Scanner.RecallPolicy(nrt.Policy(stored))
	}
	return nil
}

// scan reads the files, and calls the kubelet if the plan says so.
func (e *Exporter) scan(ctx context.Context, c *Cycle) *node.Reading {
	scanner := e.options.Scanner
	causes := c.Wakeup.Causes
	hadEvent := causes.Has(notification.Kubelet | notification.Touch)
	e.agenda.wanted |= scanner.Look(c.Cluster, hadEvent)
	if causes.Has(notification.Touch) {
		e.agenda.wanted |= source.List
	}
	if causes.Has(notification.Poll) {
		e.agenda.wanted |= source.Everything
	}
	if hadEvent && !scanner.Reading().TrustsPodObjects() {
		e.agenda.blindEventAt = c.Began
	}
	// The wait after the old kubelet's failures does not apply to a new one.
	if hadEvent && scanner.HasNewKubelet() {
		e.agenda.retryAt = time.Time{}
	}

	if ask := plan(e.agenda, c.Began).ask; ask != 0 {
		e.ask(ctx, c, ask)
	}
	c.KubeletErr = e.kubeletErr
	c.ScanTook = time.Since(c.Began)
	return scanner.Reading()
}

func (e *Exporter) ask(ctx context.Context, c *Cycle, ask source.Sources) {
	// A follow-up call finds the late result of some event, so a write that comes of it counts as reactive.
	if at := e.agenda.followUpAt(); !at.IsZero() && !at.After(c.Began) {
		c.Wakeup = c.Wakeup.With(notification.Wakeup{Causes: notification.Kubelet, Since: c.Began})
	}
	e.agenda.noteCalls(ask, c.Began)
	c.CallErr = e.options.Scanner.Ask(ctx, ask)
	e.kubeletErr = c.CallErr
	if c.CallErr == nil {
		e.kubeletOutage.End()
	} else {
		e.agenda.retryAt = time.Now().Add(e.kubeletOutage.Fail())
	}
}

func (e *Exporter) publish(ctx context.Context, outcome *Outcome) {
	outcome.Worked = true
	var all Due
	for _, publisher := range e.options.Publishers {
		due, err := publisher.Publish(ctx, outcome.Cycle)
		all.CycleAt = backoff.Earliest(all.CycleAt, due.CycleAt)
		all.ListAt = backoff.Earliest(all.ListAt, due.ListAt)
		if errors.Is(err, ErrTryAgain) {
			outcome.Worked = false
		} else {
			outcome.fail(Publish, err)
		}
	}
	e.agenda.publishers = all
}

// overdue returns an error once statements have been incomplete for too long.
func (e *Exporter) overdue(c *Cycle) error {
	e.incompleteSince = cmp.Or(e.incompleteSince, c.Began)
	if c.Began.Sub(e.incompleteSince) > incompletePatience {
		return c.Incomplete
	}
	return nil
}
