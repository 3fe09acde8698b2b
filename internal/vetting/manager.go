package vetting

import "time"

const (
	// offAfter is how long allocatable must lack a manager's resources for it to be taken as off.
	offAfter = 10 * time.Second
	// A manager that has been seen to work, and that the configuration still has on, is far likelier to be slow.
	// It may yet be off, by a flag or because the file that is mounted is an old one.
	provenOffAfter = time.Minute
)

// manager tells a CPU or memory manager that is off from one that is starting. Both report nothing allocatable.
type manager struct {
	reports, hasReported, configuredOn, off bool
	// overruled tells that the manager reported resources while the configuration said it was off,
	// as when a kubelet flag overrides the file.
	overruled   bool
	silentSince time.Time
}

// observe takes a reading's word and the configuration's, which may be neither on nor off.
func (m *manager) observe(reports, configuredOn, configuredOff bool) {
	m.reports, m.configuredOn = reports, configuredOn
	if reports {
		m.hasReported, m.off, m.overruled, m.silentSince = true, false, configuredOff, time.Time{}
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
	patience := offAfter
	if m.hasReported && m.configuredOn {
		patience = provenOffAfter
	}
	m.off = now.Sub(m.silentSince) >= patience
	return !m.off
}
