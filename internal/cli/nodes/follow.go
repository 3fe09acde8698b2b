package nodes

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// gatherFor is how long events are gathered. A pod's event and its exporter's write mostly fall within one such
// span, so that the moment between them does not show as a fingerprint that differs.
const gatherFor = 250 * time.Millisecond

// Follow calls show with the nodes that differ from what it, or shown, last had, until ctx ends.
// It calls trouble with the first error of each outage.
func (c *Cluster) Follow(ctx context.Context, shown []Node, show func([]Node), trouble func(error)) {
	var feeds sync.WaitGroup
	defer feeds.Wait()
	for _, f := range c.feeds {
		feeds.Go(func() { f.follow(ctx, trouble) })
	}
	last := map[string]Node{}
	for _, node := range shown {
		last[node.Name] = node
	}
	for backoff.Sleep(ctx, gatherFor) {
		changed := slices.DeleteFunc(c.takeDirty(), func(node Node) bool {
			before, wasShown := last[node.Name]
			setOrDelete(last, node.Name, node, node.State == Gone)
			return !wasShown && node.State == Gone || reflect.DeepEqual(before, node)
		})
		if len(changed) > 0 {
			show(changed)
		}
	}
}

func (c *Cluster) takeDirty() []Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	defer clear(c.dirty)
	return c.describe(slices.Collect(maps.Keys(c.dirty)))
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
