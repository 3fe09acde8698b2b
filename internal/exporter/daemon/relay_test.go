package daemon

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

func TestLoopIsWokenOnlyWhenTheRelayStopsOrResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isStuck atomic.Bool
		trigger := notification.NewTrigger()
		go watchRelay(t.Context(), func() error { return map[bool]error{true: volume.ErrStuck}[isStuck.Load()] }, trigger)
		for i, step := range []struct{ isStuck, wakes bool }{{false, false}, {true, true}, {true, false}, {false, true}} {
			isStuck.Store(step.isStuck)
			time.Sleep(time.Minute)
			if woken := trigger.Take().Causes != 0; woken != step.wakes {
				t.Errorf("step %d: woken is %t", i, woken)
			}
		}
	})
}
