package exporter

import (
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// eagerScans returns when a loop scans that always has news, and whose cycles take no time.
func eagerScans(count int) []time.Time {
	p, now := newPace(), time.Now()
	scans := make([]time.Time, count)
	for i := range scans {
		p.fresh.Causes = notification.Cluster
		now = p.due(now)
		p.begin(now)
		scans[i] = now
	}
	return scans
}

func TestNoSecondHasHalfOfTheKubeletsCalls(t *testing.T) {
	const halfInScans = 25
	scans := eagerScans(200)
	for i, last := range scans[halfInScans-1:] {
		if took := last.Sub(scans[i]); took <= time.Second {
			t.Fatalf("%d scans in %v", halfInScans, took)
		}
	}
}

func TestBurstIsQuickAndWithinTheKubeletsLimit(t *testing.T) {
	kubelet, scans := rate.NewLimiter(100, 10), eagerScans(200)
	for i, at := range scans {
		if !kubelet.AllowN(at, 2) {
			t.Fatalf("the kubelet refuses scan %d", i+1)
		}
	}
	// An admission or an end takes two scans.
	if took := scans[7].Sub(scans[0]); took > 80*time.Millisecond {
		t.Errorf("four changes at once wait for %v", took)
	}
}

func TestCausesShareAScanOnlyWhenTheBurstRunsLow(t *testing.T) {
	for name, c := range map[string]struct {
		spent int
		cause notification.Cause
		wait  time.Duration
	}{
		"a file, with four scans left": {4, notification.Kubelet, 0},
		"a file, with three left":      {5, notification.Kubelet, 8 * time.Millisecond},
		"a Pod, with three left":       {5, notification.Cluster, 0},
	} {
		p, now := newPace(), time.Now()
		p.scans.ReserveN(now, c.spent)
		p.fresh = notification.Wakeup{Causes: c.cause, Since: now}
		due := p.due(now)
		if wait := due.Sub(now); wait != c.wait {
			t.Errorf("%s: waits %v, want %v", name, wait, c.wait)
		}
		p.fresh = p.fresh.With(notification.Wakeup{Causes: c.cause, Since: due})
		if again := p.due(due); !again.Equal(due) {
			t.Errorf("%s: a later cause puts the scan off by %v", name, again.Sub(due))
		}
	}
}
