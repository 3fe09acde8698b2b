package object

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestNewFleetBeatsOnceInAnIntervalFromTheStart(t *testing.T) {
	const nodes, interval, window = 10_000, 100 * time.Millisecond, 100 * time.Second
	start, beats := time.Now(), 0
	end := start.Add(window)
	for range nodes {
		h := newHeartbeat(interval)
		h.lastCount.Store(&nodeCount{at: end, nodes: nodes})
		for h.restart(start); h.dueAt(start).Before(end); h.restart(h.dueAt(start)) {
			beats++
		}
	}
	// The standard deviation is about 30. With a uniform first wait there would be 500.
	if want := int(window / interval); beats < want-200 || beats > want+200 {
		t.Errorf("%d beats, want about %d", beats, want)
	}
}

func TestBeatWaitsForTheCountWithoutBlocking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWriter(Options{Heartbeat: time.Second})
		counts, woken := make(chan int64), make(chan struct{})
		count := func(context.Context) (int64, error) { return <-counts, nil }
		go w.CountNodes(t.Context(), count, func() { close(woken) })
		w.heartbeat.restart(time.Now())
		time.Sleep(time.Second)
		if due := w.heartbeat.dueAt(time.Now()); !due.IsZero() {
			t.Errorf("before the count, the beat is due at %s", due)
		}
		counts <- 1
		<-woken
		if due := w.heartbeat.dueAt(time.Now()); !due.Equal(time.Now()) {
			t.Errorf("after the count, the beat is due at %s", due)
		}
	})
}
