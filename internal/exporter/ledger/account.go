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
	// listed is what the pod is known to hold, apart from its plain init containers. Once the pod is admitted this never
	// shrinks, since the kubelet's List can be incomplete.
	listed *node.PodResources
	// recorded is what the state files have shown of it, even if they have since been deleted.
	recorded    []node.ContainerResources
	readmission readmission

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
	a.readmission.observe(r, k, a.openedAt, r.State.Pods[a.object.UID], a.entry)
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
		// What List showed may belong to an earlier pod of the same name.
		a.listed = a.recordedWithoutInit()
	case !last.isPastAdmission():
		a.listed = withGapsFilled(a.listed, a.recordedWithoutInit())
	case e.hasList:
		a.listed = withGapsFilled(a.entry, a.listed)
	}

	// If one doubt follows another, the time counts from the first.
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
		awaitsReadmission:   a.readmission.isAwaited(),
		heldBefore:          a.listed != nil && a.listed.Holds(),
	}
	// After the admission, the state files matter only for init containers.
	if a.phase.isPastAdmission() && !a.object.HasRole(node.Init) {
		return e
	}
	needs := needsOf(a.object.ForManagersOf(r.KubeletVersion), k.managers())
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
func (a *account) filesMayLack(n need, inFiles []node.Holding, state node.State, k *kubelet) bool {
	switch {
	case !state.Follows(n.file):
		return false
	case state.IsStale(n.file) && !state.Reaches(n.file, k.readmittedBy(a.openedAt)):
		return true
	case n.isMetBy(inFiles):
		return false
	}
	// The kubelet may rightly have pinned nothing for the init container. Only a file that is newer than the admission
	// proves that.
	isBehindList := showsPartOf(n.file, holdingsOf(a.entry, nil)) && !showsPartOf(n.file, inFiles)
	return isBehindList || !state.Reaches(n.file, a.startedAt)
}

func (a *account) recordedWithoutInit() *node.PodResources {
	pod := &node.PodResources{Name: a.object.Name}
	for _, entry := range a.recorded {
		if entry.Name == "" {
			pod.Shared = entry.Resources
		} else if !a.object.IsInit(entry.Name) {
			pod.Containers = append(pod.Containers, entry)
		}
	}
	return pod
}

// report adds the pod to a statement.
func (a *account) report(s *Statement, k *kubelet) {
	recorded := a.recorded
	// The kubelet writes its files one by one. Charging each step of an admission would cost a write for each.
	if a.phase.doubt() == node.AwaitsAdmission && !a.hasStarted && !k.isRestoring {
		recorded = nil
	}
	holdings := withoutReusedMemory(a.object, holdingsOf(a.listed, recorded))
	s.Pods = append(s.Pods, node.ChargedPod{
		Name: a.object.Name, Object: a.object, Holdings: holdings, Doubt: a.phase.doubt(), DoubtSince: a.doubtSince,
	})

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
