package exporter

import (
	"testing"
	"time"
)

func TestDecide(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	soon, later := now.Add(time.Second), now.Add(time.Minute)
	skip := decision{}
	for name, c := range map[string]struct {
		situation
		want decision
	}{
		"nothing happened":                     {situation{hasListed: true}, skip},
		"the node changed":                     {situation{storedDiffers: true, nodeChanged: true}, decision{publishChange, now}},
		"a change ignores the other limits":    {situation{storedDiffers: true, nodeChanged: true, isTouched: true, touchAt: later, restoreAt: later}, decision{publishChange, now}},
		"a change waits for its own limit":     {situation{storedDiffers: true, nodeChanged: true, changeAt: soon}, decision{at: soon}},
		"a change while the kubelet fails":     {situation{storedDiffers: true, nodeChanged: true, kubeletFails: true}, decision{publishChange, now}},
		"someone edited the object":            {situation{storedDiffers: true}, decision{restore, now}},
		"someone keeps editing it":             {situation{storedDiffers: true, restoreAt: soon, beatAt: later}, decision{at: soon}},
		"a touch restores it all the same":     {situation{storedDiffers: true, restoreAt: soon, isTouched: true, hasListed: true}, decision{acknowledgeTouch, now}},
		"a touch":                              {situation{isTouched: true, hasListed: true}, decision{acknowledgeTouch, now}},
		"a touch within the limit":             {situation{isTouched: true, touchAt: soon, beatAt: later}, decision{at: soon}},
		"a touch whose call is still to come":  {situation{isTouched: true}, skip},
		"the heartbeat is due":                 {situation{beatAt: now}, decision{beat, now}},
		"the heartbeat is to come":             {situation{beatAt: later}, decision{at: later}},
		"a failing kubelet is not vouched for": {situation{kubeletFails: true, isTouched: true, hasListed: true, beatAt: now}, skip},
	} {
		if got := decide(c.situation, now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
