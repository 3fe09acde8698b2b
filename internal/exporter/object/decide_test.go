package object

import (
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
)

func TestDecide(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	soon, later := now.Add(time.Second), now.Add(time.Minute)
	cycleAt := func(at time.Time) decision { return decision{due: exporter.Due{CycleAt: at}} }
	listAt := func(at time.Time) decision { return decision{due: exporter.Due{ListAt: at}} }
	for name, c := range map[string]struct {
		situation
		want decision
	}{
		"nothing happened":                  {situation{hasListed: true}, decision{}},
		"the node changed":                  {situation{storedDiffers: true, nodeChanged: true}, decision{write: publishChange}},
		"a change ignores the other limits": {situation{storedDiffers: true, nodeChanged: true, isTouched: true, touchAt: later, restoreAt: later}, decision{write: publishChange}},
		"a change waits for its own limit":  {situation{storedDiffers: true, nodeChanged: true, changeAt: soon}, cycleAt(soon)},
		"someone edited the object":         {situation{storedDiffers: true}, decision{write: restore}},
		"someone keeps editing it":          {situation{storedDiffers: true, restoreAt: soon}, cycleAt(soon)},
		"a touch restores it all the same":  {situation{storedDiffers: true, restoreAt: soon, isTouched: true, hasListed: true}, decision{write: acknowledgeTouch}},
		"a touch":                           {situation{isTouched: true, hasListed: true}, decision{write: acknowledgeTouch}},
		"a touch within the limit":          {situation{isTouched: true, hasListed: true, touchAt: soon, beatAt: later}, listAt(soon)},
		"a touch waits for its List":        {situation{isTouched: true, touchAt: now}, listAt(now)},
		"the heartbeat is due":              {situation{beatAt: now, hasListed: true}, decision{write: beat}},
		"the heartbeat waits for its List":  {situation{beatAt: now}, listAt(now)},
		"the heartbeat is to come":          {situation{beatAt: later, hasListed: true}, listAt(later)},
	} {
		if got := decide(c.situation, now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
