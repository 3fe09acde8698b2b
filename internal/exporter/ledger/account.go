package ledger

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// account follows one Pod object from its binding to its end.
type account struct {
	object *node.Pod
	phase  phase
	// entry is the pod in the last List, or nil if that lacked it.
	entry *node.PodResources
	// isIdentified tells that the state files have that entry's holdings under the pod's UID.
	isIdentified bool
	// listed is what the pod is known to hold, its plain init containers aside. Once it is admitted, this never shrinks.
	listed *node.PodResources
	// recorded is what the state files have shown of it, even if they have since been deleted.
	recorded []node.ContainerResources

	openedAt, doubtSince time.Time
	hasStarted           bool
	// startedAt is the first reading in which the pod had started.
	startedAt time.Time
}

// update moves the account to its next phase.
func (a *account) update(r *node.Reading, k *kubelet) {
	if !a.hasStarted && a.object.HasStarted() {
		a.hasStarted = true
		a.startedAt = r.At
	}
	a.recorded = withRemembered(r.State.Pods[a.object.UID], a.recorded)
	last := a.phase
	if !r.SkippedList && !last.isPastAdmission() {
		a.listed = a.entry
	}
	e := a.evidence(r, k)
	a.phase = last.next(e)

	listIsOwn := e.hasList && (e.hasStarted || e.isIdentified)
	switch {
	case !a.phase.isPastAdmission():
	case last == replacing && !listIsOwn:
		// What List showed may be the predecessor's.
		a.listed = a.recordedWithoutInit()
	case !last.isPastAdmission():
		a.listed = withGapsFilled(a.listed, a.recordedWithoutInit())
	case e.hasList:
		a.listed = withGapsFilled(a.entry, a.listed)
	}

	// A row of doubts counts from the first.
	if a.phase == admitted {
		a.doubtSince = time.Time{}
	} else if last == admitted {
		a.doubtSince = r.At
	}
}

func (a *account) evidence(r *node.Reading, k *kubelet) evidence {
	e := evidence{
		hasList:             !r.SkippedList,
		isListed:            a.entry != nil,
		listsHoldings:       a.entry != nil && a.entry.Holds(),
		isIdentified:        a.entry != nil && a.isIdentified,
		managersAreStarting: k.managersAreStarting(),
		listMayBeShort:      k.mayListTooLittle(r.At),
		hasStarted:          a.hasStarted,
		heldBefore:          a.listed != nil && a.listed.Holds(),
	}
	// After the admission, the state files matter only for init containers.
	if a.phase.isPastAdmission() && !a.object.HasRole(node.Init) {
		return e
	}
	needs := needsOf(a.object, k.managers())
	inFiles := holdingsOf(nil, a.recorded)
	inBoth := holdingsOf(a.listed, a.recorded)
	// A pod with pod-level resources gets less than it requests or, with a feature gate, all of it. Only its start tells.
	isPredictable := len(a.object.PodLevel) == 0
	e.filesShowAll = isPredictable && len(inFiles) > 0 && areMet(needs, inFiles, r.State)
	e.bothShowAll = isPredictable && (a.listed != nil || len(inFiles) > 0) && areMet(needs, inBoth, r.State)
	e.filesMayLackInit = slices.ContainsFunc(needs, func(n need) bool { return n.isInit && a.filesMayLack(n, inFiles, r.State, k) })
	return e
}

// filesMayLack tells whether an init container may hold something which its state file has not shown.
func (a *account) filesMayLack(n need, inFiles []Holding, state node.State, k *kubelet) bool {
	switch {
	case !state.Follows(n.file):
		return false
	case state.IsStale(n.file) && !state.Reaches(n.file, k.readmittedBy(a.openedAt)):
		return true
	case n.isMetBy(inFiles):
		return false
	}
	// The kubelet may rightly pin nothing for it. Only a file that is newer than the admission proves that.
	isBehindList := showsPartOf(n.file, holdingsOf(a.entry, nil)) && !showsPartOf(n.file, inFiles)
	return isBehindList || !state.Reaches(n.file, a.startedAt)
}

func (a *account) recordedWithoutInit() *node.PodResources {
	pod := &node.PodResources{Name: a.object.Name}
	for _, entry := range a.recorded {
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
func (a *account) report(s *Statement, k *kubelet) {
	recorded := a.recorded
	// The kubelet writes its files one by one. Charging each step of an admission would cost a write for each.
	if a.phase.doubt() == AwaitsAdmission && !a.hasStarted && !k.isRestoring {
		recorded = nil
	}
	s.Pods = append(s.Pods, Pod{a.object.Name, a.object, holdingsOf(a.listed, recorded), a.phase.doubt(), a.doubtSince})

	if a.phase != admitted {
		s.FollowUp.Unsettled = true
	}
	if !a.phase.isFullyCharged() {
		s.CanMatch = false
	}
	switch {
	case a.phase.isPastAdmission():
	case a.hasStarted:
		s.FollowUp.ask(a.startedAt)
	case !filesWillShow(needsOf(a.object, k.managers()), s.Reading.State):
		s.FollowUp.ask(a.openedAt)
	}
}
