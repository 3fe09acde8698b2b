package exporter

import (
	"cmp"
	"context"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// incompletePatience is how long a starting kubelet may keep the first write back before that counts as a failure.
const incompletePatience = 20 * time.Second

// cycle takes one reading and makes at most one write. It also returns when the next cycle is due, or zero.
func (e *Exporter) cycle(ctx context.Context, wakeup notification.Wakeup, began time.Time) (Outcome, time.Time) {
	scanner := e.options.Scanner
	outcome := e.begin(wakeup, began)
	if err := e.recall(ctx); err != nil {
		return outcome.failed(Publish, err), e.writer.retryAt
	}

	cluster := e.options.Cluster()
	reading, scanErr := scanner.Scan(ctx, cluster)
	outcome.ScanTook = time.Since(began)
	statement := e.ledger.Update(reading)
	e.followUp.plan(statement)
	callsAt := scanner.CallsDueAt(time.Now())
	dueAt := backoff.Earliest(cmp.Or(callsAt, e.followUp.listAt), statement.FollowUp.ChangesAt, scanner.PolicyRetryAt())
	if outcome.Incomplete = statement.Incomplete; statement.Incomplete != nil {
		return outcome.failed(Scan, cmp.Or(scanErr, e.overdue(statement))), dueAt
	}

	report := accounting.Build(statement, e.options.Exclusions)
	if e.options.BeforeWrite != nil {
		e.options.BeforeWrite(report)
	}
	object := e.options.Profile.Object(report)
	outcome.Report, outcome.Fingerprint = report, object.Fingerprint

	outcome, writeAt := e.writer.publish(ctx, outcome, draft{object.Content, reading, cluster, e.pending, began, scanErr != nil})
	if outcome.Worked() && callsAt.IsZero() && e.writer.isUpToDate {
		e.pending = notification.Wakeup{}
	}
	e.warn(report, cluster)
	if cluster.Pods.Status == kube.Failing {
		outcome = outcome.failed(Publish, cluster.Pods.Err)
	}
	return outcome.failed(Scan, scanErr), backoff.Earliest(dueAt, writeAt)
}

// begin tells the scanner and the writer why the cycle runs.
func (e *Exporter) begin(wakeup notification.Wakeup, now time.Time) Outcome {
	var sources source.Sources
	if wakeup.Causes.Has(notification.Kubelet | notification.Touch) {
		sources |= source.KubeletFiles
		e.followUp.eventAt = now
	}
	if wakeup.Causes.Has(notification.Poll) {
		sources |= source.Everything
	}
	if e.writer.notice(wakeup, e.options.Cluster(), now) {
		sources |= source.List
	}
	if followUp := e.followUp.due(now); followUp != 0 {
		sources |= followUp
		wakeup = wakeup.With(notification.Wakeup{Causes: notification.Kubelet, Since: now})
	}
	e.options.Scanner.Request(sources)
	e.pending = e.pending.With(wakeup)

	outcome := Outcome{Reason: nrtupdater.RTEUpdatePeriodic, Slept: now.Sub(cmp.Or(e.lastBegan, now))}
	if e.writer.published != nil && (e.pending.Causes|e.writer.touch.Causes)&^notification.Poll != 0 {
		outcome.Reason = nrtupdater.RTEUpdateReactive
	}
	e.lastBegan = now
	return outcome
}

// recall takes from the object of an earlier run what the node itself no longer tells.
func (e *Exporter) recall(ctx context.Context) error {
	if e.hasRecalled {
		return nil
	}
	stored, err := e.writer.stored(ctx, e.options.Cluster())
	if e.hasRecalled = err == nil; stored != nil {
		e.ledger.RecallDeviceNames(consumer.Devices(stored.Zones))
		e.options.Scanner.RecallPolicy(consumer.Policy(stored))
	}
	return err
}

// overdue returns an error once statements have been incomplete for too long.
func (e *Exporter) overdue(s *ledger.Statement) error {
	if e.incompleteSince = cmp.Or(e.incompleteSince, s.Reading.At); s.Reading.At.Sub(e.incompleteSince) > incompletePatience {
		return s.Incomplete
	}
	return nil
}
