package exporter

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// The gap between two Lists is half the age of the question that they are to answer, within these bounds.
// The longest leaves time to publish the answer within a second.
const (
	shortestGap = 20 * time.Millisecond
	longestGap  = 900 * time.Millisecond
)

// followUp decides when to ask the kubelet again. Its API has no watch, so that is the only way to see a reply change.
type followUp struct {
	// eventAt is the last touch or file event.
	eventAt, lastList time.Time
	// listAt is zero if there is nothing to ask.
	listAt  time.Time
	sources source.Sources
}

func (f *followUp) plan(s *ledger.Statement) {
	r, since := s.Reading, s.FollowUp.AskSince
	if !r.SkippedList {
		f.lastList, f.listAt = r.At, time.Time{}
	}
	// Without Pod objects nothing tells whether List has caught up with an event. Ask until the gaps stop growing.
	if !r.TrustsObjects() && r.At.Sub(f.eventAt)/2 < longestGap {
		since = backoff.Latest(since, f.eventAt)
	}
	switch {
	case since.After(f.lastList):
		f.listAt = r.At
	case !since.IsZero():
		f.listAt = f.lastList.Add(min(max(f.lastList.Sub(since)/2, shortestGap), longestGap))
	case s.FollowUp.Unsettled:
		f.listAt = backoff.Earliest(f.listAt, r.At.Add(longestGap))
	default:
		f.listAt = time.Time{}
	}
	if f.sources = source.List; s.FollowUp.KubeletIsStarting {
		f.sources |= source.Allocatable
	}
}

// due returns what to ask now, which may be nothing.
func (f *followUp) due(now time.Time) source.Sources {
	if f.listAt.IsZero() || now.Before(f.listAt) {
		return 0
	}
	return f.sources
}
