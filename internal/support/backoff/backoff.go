// Package backoff spaces out the retries of something that keeps failing. Start with Outage.
package backoff

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// shortest is the first wait. It bounds the requests that all nodes together send to an API server in the first
	// seconds of an outage.
	shortest = 500 * time.Millisecond
	longest  = 30 * time.Second
	// After a refusal for want of permission, the wait is as long as the refusal has lasted, within these bounds.
	shortestAfterRefusal = 2 * time.Second
	longestAfterRefusal  = 10 * time.Minute
	// share ties the wait to the outage's length rather than to the number of attempts, which events inflate.
	// Recovery then takes at most a fifth of the outage, and the waits still grow exponentially.
	share = 5
)

// Outage is a run of failures. The zero Outage has not begun.
type Outage struct {
	began time.Time
}

// Fail records a failure, and returns how long to wait before the next attempt.
func (o *Outage) Fail() time.Duration {
	if o.began.IsZero() {
		o.began = time.Now()
	}
	return wait.Jitter(min(max(o.Length()/share, shortest), longest)/2, 1)
}

// Refuse records a failure for want of a permission, and returns the wait. The role may be granted a second later, or never.
func (o *Outage) Refuse() time.Duration {
	o.Fail()
	return wait.Jitter(min(max(o.Length(), shortestAfterRefusal), longestAfterRefusal)/2, 1)
}

// After calls Refuse if the API server refused the request, and Fail for any other error.
func (o *Outage) After(err error) time.Duration {
	if apierrors.IsForbidden(err) {
		return o.Refuse()
	}
	return o.Fail()
}

// Length returns how long the outage has lasted, or zero if there is none.
func (o *Outage) Length() time.Duration {
	if o.began.IsZero() {
		return 0
	}
	return time.Since(o.began)
}

// End records a success.
func (o *Outage) End() {
	o.began = time.Time{}
}

// Sleep waits, and tells whether ctx is still alive.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}
