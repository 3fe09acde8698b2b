package ledger

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// account follows one Pod object from its binding to its end.
type account struct {
	object *node.Pod
	// entry is the pod in the last List, or nil if that lacked it.
	entry *node.PodResources
	// listed is what the pod is known to hold, its plain init containers aside. Once it is admitted, this never shrinks.
	listed   *node.PodResources
	admitted bool
	// mayShowNamesake tells that an earlier pod of the same name may be the one in List, which has no UIDs.
	mayShowNamesake bool

	doubt      Doubt
	doubtSince time.Time
	// askSince is when the pod was bound or, once hasStarted is set, when its status said so.
	askSince   time.Time
	hasStarted bool
}

// judge decides whether the pod is admitted, and whether it is in doubt.
func (a *account) judge(r *node.Reading, m managers) {
	if !a.hasStarted && a.object.HasStarted() {
		a.hasStarted, a.askSince = true, r.At
	}
	entries := r.State.Pods[a.object.UID]
	if a.admitted {
		if !r.SkippedList {
			a.judgeAdmitted(r.At)
		}
		return
	}
	if !r.SkippedList {
		a.listed = a.entry
	}
	switch isListAfterStart := a.hasStarted && !r.SkippedList; {
	case isListAfterStart && a.entry == nil:
		a.setDoubt(NeverListed, r.At)
	case isListAfterStart && a.stateFilesAreBehind(r.State, m):
		a.setDoubt(NotInStateFiles, r.At)
	// The kubelet sets the start time after the admission. So this needs no guess at what it pins.
	case isListAfterStart && !m.areStarting, a.doubt != NeverListed && a.holdsAllItRequests(r.State, m):
		if a.mayShowNamesake && !isListAfterStart {
			a.listed = nil
		}
		a.admitted, a.listed = true, withGapsFilled(a.listed, a.withoutInitContainers(entries))
		a.setDoubt(NoDoubt, r.At)
	}
}

// judgeAdmitted keeps the holdings that List has stopped showing, as it does while the kubelet starts.
func (a *account) judgeAdmitted(now time.Time) {
	doubt := NoDoubt
	if a.listed.Holds() && (a.entry == nil || !a.entry.Holds()) {
		doubt = Lost
	}
	a.setDoubt(doubt, now)
	a.listed = withGapsFilled(a.entry, a.listed)
}

// setDoubt keeps the time at which the first of a row of doubts began.
func (a *account) setDoubt(doubt Doubt, now time.Time) {
	if doubt == NoDoubt {
		a.doubtSince = time.Time{}
	} else if a.doubt == NoDoubt {
		a.doubtSince = now
	}
	a.doubt = doubt
}

// holdsAllItRequests tells whether List or the state files show everything that the kubelet usually pins.
// A pod that gets less, as many do, is admitted by its start time instead.
func (a *account) holdsAllItRequests(state node.State, m managers) bool {
	listed := a.listed
	if a.mayShowNamesake {
		listed = nil
	}
	held, needs := holdingsOf(listed, state.Pods[a.object.UID]), needsOf(a.object, m)
	return len(a.object.PodLevel) == 0 && (listed != nil || len(held) > 0) && !slices.ContainsFunc(needs, func(n need) bool {
		// Without its state file, nothing would ever show what an init container holds.
		return !n.isMetBy(held) && (!n.isInit || state.Has(n.file))
	})
}

// stateFilesAreBehind tells that a file which would show what an init container holds is older than the admission.
func (a *account) stateFilesAreBehind(state node.State, m managers) bool {
	inFiles, inList := holdingsOf(nil, state.Pods[a.object.UID]), holdingsOf(a.entry, nil)
	return slices.ContainsFunc(needsOf(a.object, m), func(n need) bool {
		if !n.isInit || !state.Has(n.file) || n.isMetBy(inFiles) {
			return false
		}
		return !state.IsCurrent(n.file) || showsPartOf(n.file, inList) && !showsPartOf(n.file, inFiles)
	})
}

func (a *account) withoutInitContainers(entries []node.ContainerResources) *node.PodResources {
	pod := &node.PodResources{Name: a.object.Name}
	for _, entry := range entries {
		isInit := func(c node.Container) bool { return c.Name == entry.Name && c.Role == node.Init }
		if entry.Name == "" {
			pod.Shared = entry.Resources
		} else if !slices.ContainsFunc(a.object.Containers, isInit) {
			pod.Containers = append(pod.Containers, entry)
		}
	}
	return pod
}

// report adds the pod to a statement.
func (a *account) report(s *Statement, m managers) {
	state := s.Reading.State
	entries := state.Pods[a.object.UID]
	// The kubelet writes its files one by one. Charging each step of an admission would cost a write for each.
	if a.doubt == AwaitsAdmission && !a.hasStarted {
		entries = nil
	}
	s.Pods = append(s.Pods, Pod{a.object.Name, a.object, holdingsOf(a.listed, entries), a.doubt, a.doubtSince})
	if a.doubt == NoDoubt {
		return
	}
	s.FollowUp.Unsettled = true
	if a.admitted {
		return
	}
	s.CanMatch = false
	needs := needsOf(a.object, m)
	filesWillShowIt := state.ShowsAdmissions() && len(needs) > 0 && !slices.ContainsFunc(needs, func(n need) bool { return !state.Has(n.file) })
	if a.hasStarted || !filesWillShowIt {
		s.FollowUp.ask(a.askSince)
	}
}
