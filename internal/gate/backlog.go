package gate

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// busyBinds is the number of open calls of /bind from which the API server counts as behind.
	busyBinds = 12
	// longestPause is short, since those calls may only be waiting for their turn on one slow node.
	longestPause = 100 * time.Millisecond
)

// bindBacklog slows the scheduler down to the pace of its bindings. The scheduler does not wait for a binding before it
// places the next pod. In a burst it would have hundreds open at once, whose writes then conflict and time out.
type bindBacklog struct {
	open  atomic.Int32
	ended chan struct{}
}

func newBindBacklog() *bindBacklog { return &bindBacklog{ended: make(chan struct{}, 1)} }

func (b *bindBacklog) begin() { b.open.Add(1) }

func (b *bindBacklog) end() {
	b.open.Add(-1)
	notify(b.ended)
}

// pause returns when few calls are open, or after longestPause.
func (b *bindBacklog) pause(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	for b.open.Load() >= busyBinds && ctx.Err() == nil {
		select {
		case <-b.ended:
		case <-ctx.Done():
		}
	}
}
