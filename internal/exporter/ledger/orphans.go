package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// orphan is a pod that the kubelet has and the API does not show: a static pod before its mirror, a pod deleted by
// force, one that the watch has yet to bring, or any pod where Pod objects cannot be read. It lasts until a List lacks it.
type orphan struct {
	// One of name and uid may be empty. listed and recorded are as in an account, and may be nil.
	name     node.PodName
	uid      types.UID
	listed   *node.PodResources
	recorded []node.ContainerResources
	since    time.Time
	// wasFullyCharged tells that it had an account, which knew all that it holds.
	wasFullyCharged bool
}

func (o *orphan) holds() bool { return o.listed != nil && o.listed.Holds() }

func (o *orphan) report(s *Statement, k *kubelet) {
	r := s.Reading
	o.recorded = withRemembered(r.State.Pods[o.uid], o.recorded)
	s.Pods = append(s.Pods, Pod{Name: o.name, Holdings: holdingsOf(o.listed, o.recorded)})
	if slices.ContainsFunc(node.StateFiles, func(file node.StateFile) bool { return o.mayBeMissingFrom(file, r.State, k) }) {
		s.CanMatch = false
		s.FollowUp.Unsettled = true
	}
	// No event marks the end of such a pod.
	if r.TrustsPodObjects() {
		s.FollowUp.ask(o.since)
	}
}

// mayBeMissingFrom tells whether the pod may hold something that a file has not shown. Without its Pod object,
// nothing tells whether it has init containers.
func (o *orphan) mayBeMissingFrom(file node.StateFile, state node.State, k *kubelet) bool {
	if state.IsStale(file) && !state.Reaches(file, k.readmittedBy(o.since)) {
		return true
	}
	if o.wasFullyCharged || state.Reaches(file, o.since) {
		return false
	}
	return state.IsStale(file) || o.holds() && o.uid == ""
}

// noteUnknownEntries charges a state file's new entry whose pod has no object, until a List tells more.
// Entries that do not grow are of no interest: those of dead pods linger.
func (l *Ledger) noteUnknownEntries(r *node.Reading) {
	for uid, entries := range r.State.Pods {
		if countParts(entries) <= countParts(l.lastEntries[uid]) || hasObject(r, uid) {
			continue
		}
		if i := slices.IndexFunc(l.orphans, func(o orphan) bool { return o.uid == uid }); i >= 0 {
			l.orphans[i].since = r.At
		} else {
			l.orphans = append(l.orphans, orphan{uid: uid, since: r.At})
		}
	}
	l.lastEntries = r.State.Pods
}

func countParts(entries []node.ContainerResources) (parts int) {
	for _, entry := range entries {
		parts += entry.Kinds()
	}
	return parts
}
