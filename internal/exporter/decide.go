package exporter

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// purpose is why the object is written.
type purpose int

const (
	noWrite purpose = iota
	publishChange
	// restore undoes someone else's edit or deletion.
	restore
	acknowledgeTouch
	beat
)

// situation is all that the decision to write depends on.
type situation struct {
	// storedDiffers compares the new content with the stored object, and nodeChanged with what was last published.
	storedDiffers, nodeChanged bool
	// isTouched tells that a touch awaits its acknowledgement, and hasListed that this cycle asked the kubelet.
	isTouched, hasListed bool
	kubeletFails         bool
	// Each purpose is allowed from its own time on. beatAt is zero without a heartbeat.
	changeAt, restoreAt, touchAt, beatAt time.Time
}

// decision is to write now, to wait until a time, or to skip if both fields are zero.
type decision struct {
	write purpose
	at    time.Time
}

// decide picks the first purpose that calls for a write and is allowed now.
func decide(s situation, now time.Time) decision {
	var d decision
	for _, option := range []struct {
		purpose
		applies   bool
		allowedAt time.Time
	}{
		{publishChange, s.storedDiffers && s.nodeChanged, s.changeAt},
		{restore, s.storedDiffers && !s.nodeChanged, s.restoreAt},
		// An acknowledgement promises that the kubelet was asked after the touch. If it was not, that call is on its way.
		{acknowledgeTouch, s.isTouched && !s.kubeletFails && (s.hasListed || s.touchAt.After(now)), s.touchAt},
		{beat, !s.beatAt.IsZero() && !s.kubeletFails, s.beatAt},
	} {
		if !option.applies {
			continue
		}
		if !option.allowedAt.After(now) {
			return decision{option.purpose, now}
		}
		d.at = backoff.Earliest(d.at, option.allowedAt)
	}
	return d
}
