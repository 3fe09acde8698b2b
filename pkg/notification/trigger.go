// Package notification folds polls, touches of a file and other causes into wake-ups for one loop. Start with Trigger.
package notification

import (
	"context"
	"sync"
	"time"
)

// Cause is a set of reasons to wake up.
type Cause uint8

// The causes.
const (
	// Poll is the passing of the poll interval.
	Poll Cause = 1 << iota
	// Touch is a touch of the notification file.
	Touch
	// Kubelet is a change in the kubelet's directory.
	Kubelet
	// Cluster is a change seen through the API server.
	Cluster
)

// Has tells whether the set holds any of the other's causes.
func (c Cause) Has(other Cause) bool { return c&other != 0 }

// Wakeup is everything that was fired since the last one.
type Wakeup struct {
	Causes Cause
	// Since is when the first of them was fired.
	Since time.Time
}

// With returns the two wake-ups as one.
func (w Wakeup) With(other Wakeup) Wakeup {
	if w.Causes == 0 || other.Causes != 0 && other.Since.Before(w.Since) {
		w.Since = other.Since
	}
	w.Causes |= other.Causes
	return w
}

// Trigger collects causes from any number of goroutines, for one goroutine that takes them.
type Trigger struct {
	ready   chan struct{}
	mutex   sync.Mutex
	pending Wakeup
}

// NewTrigger returns a trigger with nothing pending.
func NewTrigger() *Trigger {
	return &Trigger{ready: make(chan struct{}, 1)}
}

// Fire adds a cause. It never blocks, and no cause is lost.
func (t *Trigger) Fire(cause Cause) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.pending.Causes == 0 && cause != 0 {
		t.pending.Since = time.Now()
		t.ready <- struct{}{}
	}
	t.pending.Causes |= cause
}

// Ready can be received from once while causes are pending. Call Take after that.
func (t *Trigger) Ready() <-chan struct{} { return t.ready }

// Take returns and clears what is pending, which may be nothing.
func (t *Trigger) Take() Wakeup {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	select {
	case <-t.ready:
	default:
	}
	taken := t.pending
	t.pending = Wakeup{}
	return taken
}

// PollEvery fires Poll at each interval until ctx ends. An interval of zero never fires.
func (t *Trigger) PollEvery(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.Fire(Poll)
		}
	}
}
