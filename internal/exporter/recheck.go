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
	// announcedGap is the shortest gap while waiting for an admission, which the kubelet's files will announce.
	announcedGap = 250 * time.Millisecond
	// hintLife is how long a hint is followed up where no Pod event will.
	hintLife = time.Second
)

// recheck decides when to read again because the kubelet's reply may lag what woke the loop.
type recheck struct {
	// A pod may have only the socket's directory, which fires at a restart and holds no state file.
	directoryFired, stateFilesSeen bool
	// hint is the time of the last touch or file event that no change has explained yet.
	hint, lastChange time.Time
	at               time.Time
}

// woken notes the causes of a cycle.
func (r *recheck) woken(now time.Time, causes notification.Cause, hasPods bool) {
	r.directoryFired = r.directoryFired || causes.Has(notification.Kubelet)
	isHint := causes.Has(notification.Kubelet) || causes.Has(notification.Touch) && !hasPods
	if isHint && now.Sub(r.lastChange) > hintLead {
		r.hint = now
	}
}

// hearsKubelet tells that the steps of an admission will announce themselves.
func (r *recheck) hearsKubelet() bool {
	return r.directoryFired && r.stateFilesSeen
}

// changed notes that a cycle found something new.
func (r *recheck) changed(now time.Time) {
	r.hint, r.lastChange = time.Time{}, now
}

// gap grows with the age of a lag. It grows slowly where reading again is the only way to see the lag end.
func (r *recheck) gap(age time.Duration) time.Duration {
	if !r.hearsKubelet() && age < 2*time.Second {
		return max(shortestGap, age/8)
	}
	return max(shortestGap, age/2)
}

// afterTorn returns when to replace a torn reading.
func (r *recheck) afterTorn(now, lagSince time.Time) time.Time {
	return now.Add(min(r.gap(now.Sub(lagSince)), longestTornGap))
}

// afterGood plans the next look after a good reading, if one is called for.
// No file marks the end of a pod that was deleted by force, so awaitsEnd keeps the gaps short.
func (r *recheck) afterGood(now, lagSince time.Time, hasPods, awaitsEnd bool) {
	r.at = time.Time{}
	if age := now.Sub(r.hint); !hasPods && age < hintLife {
		r.at = now.Add(r.gap(age))
	} else if age < hintLead {
		r.at = r.hint.Add(hintLead)
	}
	if lagSince.IsZero() {
		return
	}
	gap := r.gap(now.Sub(lagSince))
	if r.hearsKubelet() && !awaitsEnd {
		gap = max(gap, announcedGap)
	}
	r.at = earliest(r.at, now.Add(gap))
}

// isDue tells whether a cycle that starts now is such a look.
func (r *recheck) isDue(now time.Time) bool {
	return !r.at.IsZero() && !now.Before(r.at)
}
