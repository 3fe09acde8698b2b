package object

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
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

// writeInputs is all that the decision to write depends on.
type writeInputs struct {
	// storedDiffers tells that the new content differs from the stored object, and nodeChanged that it differs from what
	// the exporter last published. If only the first is set, someone else has changed the object.
	storedDiffers, nodeChanged bool
	// isTouched tells that a touch awaits its acknowledgement, and hasListed that this cycle asked the kubelet.
	isTouched, hasListed bool
	// Each purpose is allowed from its own time on. beatAt is zero without a heartbeat.
	changeAt, restoreAt, touchAt, beatAt time.Time
}

// decision is to write now, or to decide again when something is due. With neither, there is nothing to write.
type decision struct {
	write purpose
	due   exporter.Due
}

// decide picks the first purpose that calls for a write and is allowed now.
func decide(s writeInputs, now time.Time) decision {
	var d decision
	for _, option := range []struct {
		purpose
		applies   bool
		allowedAt time.Time
		// vouches tells that the write changes no number, and only says that they are still right. So it needs a new
		// List first.
		vouches bool
	}{
		{publishChange, s.storedDiffers && s.nodeChanged, s.changeAt, false},
		{restore, s.storedDiffers && !s.nodeChanged, s.restoreAt, false},
		{acknowledgeTouch, s.isTouched, s.touchAt, true},
		{beat, !s.beatAt.IsZero(), s.beatAt, true},
	} {
		switch {
		case !option.applies:
		case !option.allowedAt.After(now) && (s.hasListed || !option.vouches):
			return decision{write: option.purpose}
		case option.vouches:
			d.due.ListAt = backoff.Earliest(d.due.ListAt, option.allowedAt)
		default:
			d.due.CycleAt = backoff.Earliest(d.due.CycleAt, option.allowedAt)
		}
	}
	return d
}
