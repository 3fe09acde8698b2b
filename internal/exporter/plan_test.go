package exporter

import (
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
)

func TestPlan(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	in := func(milliseconds time.Duration) time.Time { return now.Add(milliseconds * time.Millisecond) }
	asking := func(since time.Time) ledger.FollowUp { return ledger.FollowUp{AskSince: since} }
	const list, both = source.List, source.List | source.Allocatable
	for name, c := range map[string]struct {
		agenda
		ask     source.Sources
		cycleAt time.Time
	}{
		"an idle node":                   {agenda{lastList: in(-5000)}, 0, time.Time{}},
		"an event calls for allocatable": {agenda{wanted: source.Allocatable}, both, now},
		"a failed call is waited out":    {agenda{wanted: list, retryAt: in(500)}, 0, in(500)},
		"the eighth call at once":        {agenda{wanted: list, paidUntil: in(175)}, list, now},
		"the ninth call at once":         {agenda{wanted: list, paidUntil: in(200)}, 0, in(25)},
		"two calls need two turns":       {agenda{wanted: both, paidUntil: in(175)}, 0, in(25)},
		"a new question":                 {agenda{followUp: asking(now), lastList: in(-1)}, list, now},
		"a question that was just asked": {agenda{followUp: asking(now), lastList: now}, 0, in(20)},
		"an older question":              {agenda{followUp: asking(in(-400)), lastList: now}, 0, in(200)},
		"a question that never ends":     {agenda{followUp: asking(in(-60_000)), lastList: now}, 0, in(900)},
		"a starting kubelet":             {agenda{followUp: ledger.FollowUp{AskSince: now, KubeletIsStarting: true}}, both, now},
		"a new doubt waits for its event": {
			agenda{followUp: ledger.FollowUp{Unsettled: true}, unsettledSince: now, lastList: in(-5000)}, 0, in(900),
		},
		"a doubt whose event does not come":  {agenda{followUp: ledger.FollowUp{Unsettled: true}, unsettledSince: in(-900)}, list, now},
		"an event without Pod objects":       {agenda{blindEventAt: in(-1000), lastList: now}, 0, in(500)},
		"such an event long ago":             {agenda{blindEventAt: in(-1800), lastList: now}, 0, time.Time{}},
		"time alone changes the statement":   {agenda{followUp: ledger.FollowUp{ChangesAt: in(7000)}}, 0, in(7000)},
		"a publisher's retry makes no call":  {agenda{publishers: Due{CycleAt: now}}, 0, now},
		"a publisher's List":                 {agenda{publishers: Due{ListAt: now}}, list, now},
		"a publisher's List keeps the limit": {agenda{publishers: Due{ListAt: now}, retryAt: in(500)}, 0, in(500)},
		"a retry does not wait for a call":   {agenda{wanted: list, retryAt: in(500), publishers: Due{CycleAt: in(100)}}, 0, in(100)},
	} {
		if got := plan(c.agenda, now); got.ask != c.ask || !got.cycleAt.Equal(c.cycleAt) {
			t.Errorf("%s: asks %03b with a cycle at %s, want %03b and %s", name, got.ask, got.cycleAt, c.ask, c.cycleAt)
		}
	}
}
