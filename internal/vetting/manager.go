package vetting

import "time"

// manager tells a CPU or memory manager that is off from one that is starting. Both report nothing allocatable.
type manager struct {
	reports, off bool
	// overruled tells that the manager reported resources while the configuration said it was off,
	// as when a kubelet flag overrides the file.
	overruled   bool
	silentSince time.Time
}

func (m *manager) observe(reports, configuredOff bool) {
	m.reports = reports
	if reports {
		m.off, m.overruled, m.silentSince = false, configuredOff, time.Time{}
	} else if configuredOff && !m.overruled {
		m.off = true
	}
}

// undecided tells whether it is too early to say. Silence counts only beside a List that passes.
func (m *manager) undecided(now time.Time, listPasses bool) bool {
	if m.reports || m.off {
		return false
	}
	if m.silentSince.IsZero() || !listPasses {
		m.silentSince = now
	}
	m.off = now.Sub(m.silentSince) >= offAfter
	return !m.off
}
