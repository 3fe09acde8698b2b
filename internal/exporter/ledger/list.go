package ledger

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// applyList gives each listed pod to its account, or makes it an orphan.
func (l *Ledger) applyList(r *node.Reading) {
	for _, a := range l.accounts {
		a.entry = nil
	}
	owners := newOwners(r, l.orphans)
	former := l.orphans
	l.orphans = nil
	l.occupied = map[node.PodName]bool{}
	for i := range r.Listed {
		entry := &r.Listed[i]
		if entry.Holds() {
			l.occupied[entry.Name] = true
		}
		object := r.PodObject(entry.Name)
		uid := owners.of(entry, object)
		j := slices.IndexFunc(former, func(last orphan) bool { return l.isSamePod(last, entry, uid, r) })
		// A pod that was deleted by force can have a successor of the same name. Until that has started, the holdings
		// under the name are more likely the old pod's.
		isPredecessor := j >= 0 && former[j].holds() && uid == "" && object != nil && !object.HasStarted()
		if object != nil && !isPredecessor && l.assign(entry, uid, object, r.PodObjectsAreStale) {
			continue
		}
		o := orphan{name: entry.Name, uid: uid, since: r.At}
		if j >= 0 {
			o = former[j]
			former = slices.Delete(former, j, j+1)
		}
		o.name = entry.Name
		o.uid = cmp.Or(uid, o.uid)
		o.listed = withGapsFilled(entry, o.listed)
		l.orphans = append(l.orphans, o)
	}
	l.orphans = append(l.orphans, slices.DeleteFunc(former, func(o orphan) bool { return !l.mayRemain(o, r) })...)
}

// assign gives a listed pod to the Pod object of its name, and tells whether that object accounts for it. uid is the
// listed pod's, or empty if it is not known.
func (l *Ledger) assign(entry *node.PodResources, uid types.UID, object *node.Pod, objectIsStale bool) bool {
	if uid != "" && uid != object.UID {
		return false
	}
	if a := l.accounts[keyOf(object)]; a != nil && a.entry == nil {
		a.entry = entry
		a.isIdentified = uid != ""
		return true
	}
	// Kubelets before 1.34 list finished pods, with what they once held. But while the watch is down, the entry may be
	// that of a successor which the exporter has not seen.
	return !entry.Holds() || object.Finished() && (uid != "" || !objectIsStale)
}

// isSamePod tells whether a listed pod is an orphan that is already known, and not a successor of its name.
func (l *Ledger) isSamePod(o orphan, entry *node.PodResources, uid types.UID, r *node.Reading) bool {
	switch {
	case uid != "" && o.uid != "":
		return uid == o.uid && (o.name == entry.Name || o.name == node.PodName{})
	case o.name != entry.Name:
		return false
	case !o.holds():
		return true
	case !entry.Holds():
		return l.kubelet.mayListTooLittle(r.At)
	}
	return holdsTheSame(entry, o.listed.Containers)
}

// mayRemain tells whether an orphan that List lacks may still be there.
func (l *Ledger) mayRemain(o orphan, r *node.Reading) bool {
	if o.uid != "" && slices.ContainsFunc(l.orphans, func(listed orphan) bool { return listed.uid == o.uid }) {
		return false
	}
	if o.listed != nil {
		// Just after a restart the kubelet lists too few pods, and nothing tells which are missing.
		return l.kubelet.mayListTooLittle(r.At) && (r.PodObject(o.name) == nil || !l.occupied[o.name])
	}
	// An exporter that starts beside a starting kubelet knows a static pod only from the state files, until List is whole.
	if l.kubelet.mayListTooLittle(r.At) && (l.kubelet.managersAreStarting() || l.listLacksAStartedPod()) {
		return true
	}
	// The orphan is known only from the state files. List does not show an init container's CPUs, so the entry may
	// belong to a listed pod that could not be identified. If its pod is dead instead, the CPU manager removes it within
	// seconds.
	entries := r.State.Pods[o.uid]
	inFiles := holdingsOf(nil, entries)
	mayOwnIt := func(other orphan) bool {
		return holdsTheSame(other.listed, entries) || other.uid == "" && !showsPartOf(node.MemoryFile, inFiles)
	}
	return showsPartOf(node.CPUFile, inFiles) && slices.ContainsFunc(l.orphans, mayOwnIt)
}

// listLacksAStartedPod tells that the last List is known to be incomplete.
func (l *Ledger) listLacksAStartedPod() bool {
	for _, a := range l.accounts {
		if a.entry == nil && a.object.HasStarted() {
			return true
		}
	}
	return false
}
