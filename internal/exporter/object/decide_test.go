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
		writeInputs
		want decision
	}{
		"nothing happened": {writeInputs{hasListed: true}, decision{}},
		"the node changed": {writeInputs{storedDiffers: true, nodeChanged: true}, decision{write: publishChange}},
		"a change ignores the other limits": {
			writeInputs{storedDiffers: true, nodeChanged: true, isTouched: true, touchAt: later, restoreAt: later},
			decision{write: publishChange},
		},
		"a change waits for its own limit": {writeInputs{storedDiffers: true, nodeChanged: true, changeAt: soon}, cycleAt(soon)},
		"someone edited the object":        {writeInputs{storedDiffers: true}, decision{write: restore}},
		"someone keeps editing it":         {writeInputs{storedDiffers: true, restoreAt: soon}, cycleAt(soon)},
		"a touch restores it all the same": {
			writeInputs{storedDiffers: true, restoreAt: soon, isTouched: true, hasListed: true}, decision{write: acknowledgeTouch},
		},
		"a touch":                          {writeInputs{isTouched: true, hasListed: true}, decision{write: acknowledgeTouch}},
		"a touch within the limit":         {writeInputs{isTouched: true, hasListed: true, touchAt: soon, beatAt: later}, listAt(soon)},
		"a touch waits for its List":       {writeInputs{isTouched: true, touchAt: now}, listAt(now)},
		"the heartbeat is due":             {writeInputs{beatAt: now, hasListed: true}, decision{write: beat}},
		"the heartbeat waits for its List": {writeInputs{beatAt: now}, listAt(now)},
		"the heartbeat is to come":         {writeInputs{beatAt: later, hasListed: true}, listAt(later)},
	} {
		if got := decide(c.writeInputs, now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
