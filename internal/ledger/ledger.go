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
	// lastState is what the state files said in the reading before.
	lastState map[types.UID][]node.ContainerResources
	// occupied has the names under which the last List showed holdings. It is nil before the first List.
	occupied map[node.PodName]bool
	// isBlind is set when a pod may hold something unseen, until a List beside current Pod objects tells.
	isBlind bool
	// resumed is used by the first reading, and then dropped.
	resumed Memory
}

type podKey struct {
	name node.PodName
	uid  types.UID
}

// New returns a ledger that has seen nothing.
func New() *Ledger {
	return &Ledger{accounts: map[podKey]*account{}, names: deviceNames{}}
}

// Update takes the next reading, and returns what is known after it.
func (l *Ledger) Update(r *node.Reading) *Statement {
	s := &Statement{Reading: r}
	l.kubelet.observe(r)
	accounts := l.followObjects(r)
	if r.SkippedList {
		l.noteUnknownEntries(r)
	} else {
		l.applyList(r)
	}
	l.lastState, l.resumed = r.State.Pods, Memory{}
	l.isBlind = r.ObjectsAreStale || l.isBlind && r.SkippedList
	if s.CanMatch = !l.isBlind; l.isBlind && !r.ObjectsAreStale {
		s.FollowUp.ask(r.At)
	}

	s.Pods = make([]Pod, 0, len(r.Objects)+len(l.orphans))
	for i, a := range accounts {
		if a != nil {
			a.judge(r, l.kubelet.managers())
			a.report(s, l.kubelet.managers())
		} else {
			s.Pods = append(s.Pods, Pod{Name: r.Objects[i].Name, Object: &r.Objects[i]})
		}
	}
	for _, o := range l.orphans {
		o.report(s)
	}
	if len(l.orphans) > 0 {
		slices.SortStableFunc(s.Pods, func(a, b Pod) int { return a.Name.Compare(b.Name) })
	}
	l.kubelet.report(s)
	l.names.report(s, l.kubelet.deviceZones)
	l.leak.report(s)
	return s
}

// followObjects opens an account for each new pod, and closes those of pods that have finished or are gone.
// It returns the account of each object, which is nil for one that can hold nothing.
func (l *Ledger) followObjects(r *node.Reading) []*account {
	accounts := make([]*account, len(r.Objects))
	for _, a := range l.accounts {
		a.object = nil
	}
	for i := range r.Objects {
		if object := &r.Objects[i]; object.MayHold() {
			if accounts[i] = l.accounts[podKey{object.Name, object.UID}]; accounts[i] != nil {
				accounts[i].object = object
			}
		}
	}
	for key, a := range l.accounts {
		if a.object == nil {
			l.close(key, a, r)
		}
	}
	unclaimed := make(map[types.UID]bool, len(l.orphans))
	for _, o := range l.orphans {
		unclaimed[o.uid] = true
	}
	for i := range r.Objects {
		object := &r.Objects[i]
		delete(unclaimed, object.UID)
		if accounts[i] == nil && object.MayHold() {
			accounts[i] = l.open(object, r.At)
			l.accounts[podKey{object.Name, object.UID}] = accounts[i]
		}
	}
	l.orphans = slices.DeleteFunc(l.orphans, func(o orphan) bool { return !unclaimed[o.uid] })
	return accounts
}

func (l *Ledger) close(key podKey, a *account, r *node.Reading) {
	delete(l.accounts, key)
	// A pod that was deleted by force keeps its holdings until the kubelet hears of that.
	if object := r.Object(key.name); object == nil || object.UID != key.uid {
		l.orphans = append(l.orphans, orphan{name: key.name, uid: key.uid, listed: a.listed, since: r.At})
		l.isBlind = l.isBlind || !a.admitted
	}
}

func (l *Ledger) open(object *node.Pod, now time.Time) *account {
	isFirstReading := l.occupied == nil
	// A predecessor may have been admitted since the last List.
	hasPredecessor := l.occupied[object.Name] || slices.ContainsFunc(l.orphans, func(o orphan) bool { return o.name == object.Name })
	a := &account{object: object, doubt: AwaitsAdmission, doubtSince: now, askSince: now, mayShowNamesake: isFirstReading || hasPredecessor}
	if isFirstReading && !object.HasStarted() && !object.BoundAt.IsZero() && object.BoundAt.Before(now) {
		a.doubtSince = object.BoundAt
	}
	l.resumed.restore(a, object)
	return a
}
