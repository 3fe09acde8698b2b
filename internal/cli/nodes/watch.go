package nodes

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// gatherFor is how long changes are gathered. An exporter writes just after a pod changes, and a row
// printed between the two would report a wrong fingerprint.
const gatherFor = 250 * time.Millisecond

// follow prints each node again when it changes, until a signal comes.
func (v *view) follow(ctx context.Context, p command.Process, show func([]Node) error) error {
	ctx, stop := command.UntilSignal(ctx)
	defer stop()
	go v.source.Follow(ctx, func(err error) {
		if err != nil {
			p.Warn("retrying: " + err.Error())
		}
	})
	for backoff.Sleep(ctx, gatherFor) {
		if err := show(v.changes()); err != nil {
			return err
		}
	}
	return nil
}

// view is the nodes that were asked for, as they were last shown.
type view struct {
	source   *cluster.Source
	rule     fingerprint.Rule
	isChosen func(*cluster.NodeInfo) bool
	shown    map[string]shownNode
}

type shownNode struct {
	Node
	from *cluster.NodeInfo
}

// changes returns the nodes that differ from what was shown. One that is no longer chosen is gone, as in kubectl.
func (v *view) changes() []Node {
	changed := []Node{}
	inspector := v.source.Inspector(v.rule, time.Now())
	current := map[string]shownNode{}
	for _, info := range v.source.NodeInfos() {
		if !v.isChosen(info) {
			continue
		}
		before := v.shown[info.Name]
		now := before
		if before.from != info {
			now = shownNode{describe(v.source, inspector, info.Copy(), v.rule), info}
			if !reflect.DeepEqual(before.Node, now.Node) {
				changed = append(changed, now.Node)
			}
		}
		current[info.Name] = now
		delete(v.shown, info.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(v.shown)) {
		changed = append(changed, Node{Name: name, State: Gone})
	}
	v.shown = current
	return changed
}
