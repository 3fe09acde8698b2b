package exporter

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

const (
	// A scan is two calls, so any one second has at most 48: under half of what the kubelet allows all its clients.
	// This is also the limit on writes of real changes.
	scansPerSecond = 16
	scanBurst      = 8
	// The kubelet refuses more than ten calls at once, so the rest of a burst is spread out.
	scansAtOnce = 5
	spreadGap   = 25 * time.Millisecond
	// A cause starts a scan only if it leaves so many of the burst to the causes that are likelier to bring news.
	hintReserve  = 2
	echoReserve  = 5
	timerReserve = 6
	// One change fires several causes in a row. Once less than gatherBelow of the burst is left, they share a scan.
	gatherBelow = 4
	gatherFor   = 8 * time.Millisecond

	events = notification.Touch | notification.Kubelet | notification.Cluster
)

// pace decides when the next cycle starts.
type pace struct {
	scans, spread *rate.Limiter
	// fresh is what was fired since the last cycle began.
	fresh notification.Wakeup
	// timer is when a cycle is due without a cause, or zero.
	timer time.Time
	// quietUntil spares a failing API server: before then, only news from the server itself starts a cycle.
	quietUntil time.Time
	// With Pod objects, a Pod event marks every change of a pod but its admission, and touches are mostly echoes.
	// So are the kubelet's files, unless the last reading lagged the Pods.
	hasPods, lagging bool
}

func newPace() *pace {
	return &pace{scans: rate.NewLimiter(scansPerSecond, scanBurst), spread: rate.NewLimiter(rate.Every(spreadGap), scansAtOnce)}
}

// due returns when the next cycle may start, or zero if nothing calls for one.
func (p *pace) due(now time.Time) time.Time {
	at, reserve := now, 0.0
	switch causes := p.fresh.Causes; {
	case causes.Has(notification.Cluster), causes.Has(notification.Kubelet) && (p.lagging || !p.hasPods):
	case causes != 0 && !p.hasPods:
		reserve = hintReserve
	case causes != 0:
		reserve = echoReserve
	case p.timer.IsZero():
		return time.Time{}
	default:
		at, reserve = latest(now, p.timer), timerReserve
	}
	if !p.fresh.Causes.Has(notification.Cluster) {
		at = latest(at, p.quietUntil)
		if p.scans.TokensAt(now) < gatherBelow {
			at = latest(at, p.fresh.Since.Add(gatherFor))
		}
	}
	return whenAllowed(p.spread, whenAllowed(p.scans, at, 1+reserve), 1)
}

// begin starts a cycle, and returns its causes.
func (p *pace) begin(now time.Time) notification.Wakeup {
	p.scans.ReserveN(now, 1)
	p.spread.ReserveN(now, 1)
	causes := p.fresh
	p.fresh, p.timer, p.quietUntil = notification.Wakeup{}, time.Time{}, time.Time{}
	return causes
}

// wakeAt asks for a cycle no later than at. A zero time asks for nothing.
func (p *pace) wakeAt(at time.Time) {
	p.timer = earliest(p.timer, at)
}

// whenAllowed returns the first moment, from at on, at which a limiter holds enough tokens.
func whenAllowed(limiter *rate.Limiter, at time.Time, tokens float64) time.Time {
	missing := tokens - limiter.TokensAt(at)
	if missing <= 0 || limiter.Limit() == rate.Inf {
		return at
	}
	return at.Add(time.Duration(missing/float64(limiter.Limit())*float64(time.Second)) + time.Microsecond)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest takes a zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
