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
	// wasFullyCharged tells that the pod had an account before its object went away, and that all it holds was known
	// then.
	wasFullyCharged bool
	readmission     readmission
}

func (o *orphan) holds() bool { return o.listed != nil && o.listed.Holds() }

func (o *orphan) report(s *Statement, k *kubelet) {
	r := s.Reading
	o.recorded = withRemembered(r.State.Pods[o.uid], o.recorded)
	s.Pods = append(s.Pods, node.ChargedPod{Name: o.name, Holdings: holdingsOf(o.listed, o.recorded)})
	o.readmission.observe(r, k, o.since, r.State.Pods[o.uid], o.listed)
	mayBeMissing := func(file node.StateFile) bool { return o.mayBeMissingFrom(file, r.State, k) }
	if o.readmission.isAwaited() || slices.ContainsFunc(node.StateFiles, mayBeMissing) {
		s.CanMatch = false
		s.FollowUp.Unsettled = true
	}
	// No event marks the end of a pod without an object, so only another List shows it.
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

// noteUnknownEntries makes an orphan of each new entry in the state files whose pod has no object, so that it is charged
// until a List tells more. It ignores entries that have not grown, since those of dead pods linger.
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
