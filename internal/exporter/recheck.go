package exporter

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

const (
	shortestGap = 20 * time.Millisecond
	// longestTornGap keeps vetting's own deadlines from being overshot.
	longestTornGap = 500 * time.Millisecond
	// A state file can change up to 140 ms before List does, and a hook runs earlier still.
	hintLead = 200 * time.Millisecond
	// hintLife is how long a hint is followed up where no Pod event will.
	hintLife = time.Second
)

// recheck decides when to read again because the kubelet's reply may lag what woke the loop.
type recheck struct {
	// hearsKubelet tells that the kubelet's directory has fired, so that the end of a lag will announce itself.
	hearsKubelet bool
	// hint is the time of the last touch or file event that no change has explained yet.
	hint, lastChange time.Time
	at               time.Time
}

// woken notes the causes of a cycle.
func (r *recheck) woken(now time.Time, causes notification.Cause, hasPods bool) {
	r.hearsKubelet = r.hearsKubelet || causes.Has(notification.Kubelet)
	isHint := causes.Has(notification.Kubelet) || causes.Has(notification.Touch) && !hasPods
	if isHint && now.Sub(r.lastChange) > hintLead {
		r.hint = now
	}
}

// changed notes that a cycle found something new.
func (r *recheck) changed(now time.Time) {
	r.hint, r.lastChange = time.Time{}, now
}

// gap grows with the age of a lag. It grows slowly where reading again is the only way to see the lag end.
func (r *recheck) gap(age time.Duration) time.Duration {
	if !r.hearsKubelet && age < 2*time.Second {
		return max(shortestGap, age/8)
	}
	return max(shortestGap, age/2)
}

// afterTorn returns when to replace a torn reading.
func (r *recheck) afterTorn(now, lagSince time.Time) time.Time {
	return now.Add(min(r.gap(now.Sub(lagSince)), longestTornGap))
}

// afterGood plans the next look after a good reading, if one is called for.
func (r *recheck) afterGood(now, lagSince time.Time, hasPods bool) {
	r.at = time.Time{}
	if age := now.Sub(r.hint); !hasPods && age < hintLife {
		r.at = now.Add(r.gap(age))
	} else if age < hintLead {
		r.at = r.hint.Add(hintLead)
	}
	if !lagSince.IsZero() {
		r.at = earliest(r.at, now.Add(r.gap(now.Sub(lagSince))))
	}
}

// isDue tells whether a cycle that starts now is such a look.
func (r *recheck) isDue(now time.Time) bool {
	return !r.at.IsZero() && !now.Before(r.at)
}
