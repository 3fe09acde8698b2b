package exporter

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	// The kubelet allows all its clients together 100 calls a second, and 10 at once. These limits keep the exporter
	// under half of that in any second.
	callGap     = time.Second / 40
	callsAtOnce = 8

	// The kubelet's API has no watch, so the exporter asks again while it waits for something, such as an admission. The
	// gap between calls is half the time that it has waited, within these bounds. The longest leaves time to publish the
	// answer within a second.
	shortestGap = 20 * time.Millisecond
	longestGap  = 900 * time.Millisecond
)

// agenda is all that the timing of the loop depends on, apart from the events that wake it. Any time may be zero.
type agenda struct {
	// wanted is what events have called for, and the kubelet has not answered yet.
	wanted source.Sources
	// followUp is what the ledger needs of later cycles, and publishers is what the publishers need.
	followUp   ledger.FollowUp
	publishers Due
	// findingAt is when a fault will have lasted long enough to publish it.
	findingAt time.Time

	lastList time.Time
	// unsettledSince is when followUp.Unsettled became true.
	unsettledSince time.Time
	// blindEventAt is the time of the last touch or file event while Pod objects cannot be read, so that nothing tells
	// which pod it was about.
	blindEventAt time.Time
	// retryAt is the end of the wait after a failed call.
	retryAt time.Time
	// paidUntil is the state of the rate limit: when the calls so far would have ended, had they been one callGap apart.
	paidUntil time.Time
}

// step is what the loop is to do.
type step struct {
	// ask is what to ask the kubelet now, which may be nothing.
	ask source.Sources
	// cycleAt is when the next cycle is due if nothing happens, or zero.
	cycleAt time.Time
}

// plan is the one place that decides when the kubelet is called, and when a cycle runs without an event.
func plan(a agenda, now time.Time) step {
	next := step{cycleAt: backoff.Earliest(a.followUp.ChangesAt, a.findingAt, a.publishers.CycleAt)}
	listAt := backoff.Earliest(a.followUpAt(), a.publishers.ListAt)
	if a.wanted != 0 {
		listAt = now
	}
	if listAt.IsZero() {
		return next
	}
	ask := a.wanted | source.List
	if a.followUp.KubeletIsStarting {
		ask |= source.Allocatable
	}
	allowedAt := a.paidUntil.Add(costOf(ask) - callsAtOnce*callGap)
	listAt = backoff.Latest(listAt, a.retryAt, allowedAt)
	next.cycleAt = backoff.Earliest(next.cycleAt, listAt)
	if !listAt.After(now) {
		next.ask = ask
	}
	return next
}

// followUpAt returns when the ledger needs the next List, or zero if it needs none.
func (a *agenda) followUpAt() time.Time {
	since := a.followUp.AskSince
	// Without Pod objects nothing tells whether List has caught up with an event. So keep asking until the gaps have
	// reached their longest.
	if a.lastList.Sub(a.blindEventAt)/2 < longestGap {
		since = backoff.Latest(since, a.blindEventAt)
	}
	switch {
	case since.After(a.lastList):
		return since
	case !since.IsZero():
		return a.lastList.Add(min(max(a.lastList.Sub(since)/2, shortestGap), longestGap))
	case a.followUp.Unsettled:
		return backoff.Latest(a.unsettledSince, a.lastList).Add(longestGap)
	}
	return time.Time{}
}

func costOf(ask source.Sources) time.Duration {
	if ask&source.Allocatable != 0 {
		return 2 * callGap
	}
	return callGap
}

// noteCalls counts calls that are about to be made. They stay wanted until a statement shows their answer.
func (a *agenda) noteCalls(ask source.Sources, now time.Time) {
	a.wanted |= ask
	a.paidUntil = backoff.Latest(a.paidUntil, now).Add(costOf(ask))
}

func (a *agenda) noteStatement(s *ledger.Statement) {
	if !s.Reading.SkippedList {
		a.wanted = 0
		a.lastList = s.Reading.At
		a.publishers.ListAt = time.Time{}
	}
	if s.Reading.TrustsPodObjects() {
		a.blindEventAt = time.Time{}
	}
	if !a.followUp.Unsettled {
		a.unsettledSince = s.Reading.At
	}
	a.followUp = s.FollowUp
}
