// Package ledger keeps track of which pod holds what, from one reading to the next. It has no clock, logger or client.
//
// No single source can be believed. The kubelet answers OK with pods or resources missing, its List has no UIDs, its
// state files keep dead pods, and the API shows everything late. The ledger combines them under two rules:
//
//  1. Whenever the fingerprint could match, the numbers offer nothing that the kubelet withholds or is about to.
//  2. A pod in doubt delays no other pod's numbers.
package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Ledger takes the readings of one node, in order. Its time is that of the readings.
type Ledger struct {
	// accounts has one entry for each live Pod object that may hold something.
	accounts map[podKey]*account
	orphans  []orphan
	kubelet  kubelet
	names    deviceNames
	leak     leak
	// lastEntries is what the state files said in the reading before.
	lastEntries node.Entries
	// occupied has the pod names under which the last List showed holdings. It is nil before the first List.
	occupied map[node.PodName]bool
	// isBlind tells that a pod may hold something that the ledger has not seen, because the watch of Pods was down or a
	// pod was deleted during its admission. The next List beside current Pod objects clears it.
	isBlind bool
	// resumed is set only by Replay.
	resumed *History
}

type podKey struct {
	name node.PodName
	uid  types.UID
}

func keyOf(object *node.Pod) podKey { return podKey{object.Name, object.UID} }

// New returns a ledger that has seen nothing.
func New() *Ledger {
	return &Ledger{accounts: map[podKey]*account{}, names: deviceNames{}}
}

// Update takes the next reading, and returns what is known after it.
func (l *Ledger) Update(r *node.Reading) *Statement {
	l.kubelet.observe(r)
	l.followObjects(r)
	l.noteUnknownEntries(r)
	if !r.SkippedList {
		l.applyList(r)
	}
	l.isBlind = r.PodObjectsAreStale || l.isBlind && r.SkippedList

	s := &Statement{Reading: r, CanMatch: !l.isBlind, Pods: make([]node.ChargedPod, 0, len(r.PodObjects)+len(l.orphans))}
	if l.isBlind && !r.PodObjectsAreStale {
		s.FollowUp.ask(r.At)
	}
	// While a state file is stale, only List shows a static pod.
	s.FollowUp.Unsettled = len(r.State.Stale) > 0
	for i := range r.PodObjects {
		object := &r.PodObjects[i]
		if a := l.accounts[keyOf(object)]; a != nil {
			a.update(r, &l.kubelet)
			a.report(s, &l.kubelet)
		} else {
			s.Pods = append(s.Pods, node.ChargedPod{Name: object.Name, Object: object})
		}
	}
	for i := range l.orphans {
		l.orphans[i].report(s, &l.kubelet)
	}
	if l.kubelet.isRestoring {
		l.reportDeadEntries(s)
	}
	slices.SortStableFunc(s.Pods, func(a, b node.ChargedPod) int { return a.Name.Compare(b.Name) })
	l.kubelet.report(s)
	l.names.report(s, l.kubelet.allocatable.Devices)
	l.leak.report(s)
	return s
}

// followObjects opens an account for each new pod, and closes those of pods that have finished or are gone.
func (l *Ledger) followObjects(r *node.Reading) {
	for key, a := range l.accounts {
		object := r.PodObject(key.name)
		switch {
		case object == nil || object.UID != key.uid:
			// A pod that was deleted by force keeps its holdings until the kubelet hears of that.
			l.orphans = append(l.orphans, orphan{
				name: key.name, uid: key.uid, listed: a.listed, recorded: a.recorded, since: r.At,
				wasFullyCharged: a.phase.isFullyCharged(), readmission: a.readmission,
			})
			l.isBlind = l.isBlind || !a.phase.isPastAdmission()
			delete(l.accounts, key)
		case object.MayHold():
			a.object = object
		default:
			delete(l.accounts, key)
		}
	}
	for i := range r.PodObjects {
		object := &r.PodObjects[i]
		if object.MayHold() && l.accounts[keyOf(object)] == nil {
			l.accounts[keyOf(object)] = l.open(object, r.At)
		}
	}
	l.orphans = slices.DeleteFunc(l.orphans, func(o orphan) bool { return hasObject(r, o.uid) })
}

func (l *Ledger) open(object *node.Pod, now time.Time) *account {
	a := &account{object: object, phase: bound, openedAt: now, doubtSince: now}
	isFirstReading := l.occupied == nil
	// An earlier pod of the same name may have been admitted since the last List.
	hasPredecessor := l.occupied[object.Name] || slices.ContainsFunc(l.orphans, func(o orphan) bool { return o.name == object.Name })
	if isFirstReading || hasPredecessor {
		a.phase = replacing
	}
	if isFirstReading && !object.HasStarted() && !object.BoundAt.IsZero() && object.BoundAt.Before(now) {
		a.doubtSince = object.BoundAt
	}
	if i := slices.IndexFunc(l.orphans, func(o orphan) bool { return o.uid == object.UID }); i >= 0 {
		a.recorded = l.orphans[i].recorded
	}
	if l.resumed != nil {
		l.resumed.restore(a)
	}
	return a
}

// reportDeadEntries charges what the state files still give to pods that have ended. A kubelet that starts restores
// every entry, and admits the pods that were bound meanwhile before it frees any.
func (l *Ledger) reportDeadEntries(s *Statement) {
	state := s.Reading.State
	isCharged := map[types.UID]bool{}
	for key := range l.accounts {
		isCharged[key.uid] = true
	}
	for _, o := range l.orphans {
		isCharged[o.uid] = true
	}
	for _, entries := range state.DeadEntries(func(uid types.UID) bool { return isCharged[uid] }) {
		s.Pods = append(s.Pods, node.ChargedPod{Holdings: holdingsOf(nil, entries)})
	}
	if len(state.Stale) > 0 {
		s.CanMatch = false
	}
}
