package backoff

import (
	"context"
	"time"
)

// Task does one job in the background, so that whoever asks for it never waits.
type Task struct {
	requests chan struct{}
}

// NewTask returns a task that is not running yet.
func NewTask() *Task {
	return &Task{requests: make(chan struct{}, 1)}
}

// Request asks for one more run of the job. Requests that come during a run give one run after it.
func (t *Task) Request() {
	select {
	case t.requests <- struct{}{}:
	default:
	}
}

// Run does the job at each request, and retries it while it fails, until ctx ends.
func (t *Task) Run(ctx context.Context, job func(context.Context) error) {
	var outage Outage
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.requests:
		case <-retry:
		}
		if err := job(ctx); err != nil {
			retry = time.After(outage.After(err))
		} else {
			retry = nil
			outage.End()
		}
	}
}
