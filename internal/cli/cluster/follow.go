package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// gatherFor is how long events are gathered. A pod's event and its exporter's write mostly fall within one such
// span, so that the moment between them does not show as a fingerprint that differs.
const gatherFor = 250 * time.Millisecond

// Follow calls changed with the nodes that something has happened to, until ctx ends.
// It calls trouble with the first error of each outage.
func (c *Cluster) Follow(ctx context.Context, changed func([]Member), trouble func(error)) {
	var feeds sync.WaitGroup
	defer feeds.Wait()
	for _, f := range c.feeds {
		feeds.Go(func() { f.follow(ctx, trouble) })
	}
	for backoff.Sleep(ctx, gatherFor) {
		changed(c.takeDirty())
	}
}

func (c *Cluster) takeDirty() []Member {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	defer clear(c.dirty)
	return c.members(slices.Collect(maps.Keys(c.dirty)))
}

func (f *feed) follow(ctx context.Context, trouble func(error)) {
	var outage backoff.Outage
	for told := false; ; {
		var err error
		if f.version == "" {
			f.version, err = f.list(ctx)
		}
		began := time.Now()
		if err == nil {
			f.version, err = f.watch(ctx, f.version)
		}
		if time.Since(began) > time.Minute {
			outage.End()
			told = false
		}
		if err != nil && !told && ctx.Err() == nil {
			trouble(err)
			told = true
		}
		if !backoff.Sleep(ctx, outage.Fail()) {
			return
		}
	}
}
