package ledger

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// orphan is a pod that the kubelet has and the API does not show: a static pod before its mirror, a pod deleted by
// force, one that the watch has yet to bring, or any pod where Pod objects cannot be read. It lasts until a List lacks it.
type orphan struct {
	// One of name and uid may be empty, and listed may be nil.
	name   node.PodName
	uid    types.UID
	listed *node.PodResources
	since  time.Time
}

func (o orphan) report(s *Statement) {
	s.Pods = append(s.Pods, Pod{Name: o.name, Holdings: holdingsOf(o.listed, s.Reading.State.Pods[o.uid])})
	// No event marks the end of such a pod.
	if s.Reading.TrustsObjects() {
		s.FollowUp.ask(o.since)
	}
}

// applyList gives each listed pod to its account, or makes it an orphan.
func (l *Ledger) applyList(r *node.Reading) {
	for _, a := range l.accounts {
		a.entry = nil
	}
	former := make(map[node.PodName]orphan, len(l.orphans))
	for _, o := range l.orphans {
		former[o.name] = o
	}
	owners := owners{reading: r}
	l.orphans, l.occupied = nil, make(map[node.PodName]bool, len(l.accounts))
	for i := range r.Listed {
		entry := &r.Listed[i]
		if entry.Holds() {
			l.occupied[entry.Name] = true
		}
		object := r.Object(entry.Name)
		uid := owners.of(entry, object)
		if object != nil && (uid == "" || uid == object.UID) && l.assign(entry, object, uid != "", r.ObjectsAreStale) {
			continue
		}
		o := orphan{name: entry.Name, uid: uid, listed: entry, since: r.At}
		if last, existed := former[entry.Name]; existed {
			if o.since = last.since; l.kubelet.mayListTooLittle(r.At) && last.listed != nil && !entry.Holds() {
				o = last
			}
			delete(former, entry.Name)
		}
		l.orphans = append(l.orphans, o)
	}
	for _, a := range l.accounts {
		a.mayShowNamesake = a.mayShowNamesake && a.entry != nil && a.entry.Holds()
	}
	// Just after a restart the kubelet lists too few pods. Without Pod objects we cannot tell which are missing, so we wait.
	if l.kubelet.mayListTooLittle(r.At) {
		for name, o := range former {
			if object := r.Object(name); o.listed != nil && (object == nil || !l.occupied[name]) {
				l.orphans = append(l.orphans, o)
			}
		}
	}
}

// assign tells whether the Pod object accounts for the entry.
func (l *Ledger) assign(entry *node.PodResources, object *node.Pod, isProven, isStale bool) bool {
	if a := l.accounts[podKey{object.Name, object.UID}]; a != nil && a.entry == nil {
		a.entry, a.mayShowNamesake = entry, a.mayShowNamesake && !isProven
		return true
	}
	// Kubelets before 1.34 list finished pods, with what they once held. But a stale object may have a successor.
	return !entry.Holds() || object.Finished() && (isProven || !isStale)
}

// noteUnknownEntries charges a state file's new entry whose pod has no object, until the next List tells more.
// Entries that do not grow are of no interest: those of dead pods linger.
func (l *Ledger) noteUnknownEntries(r *node.Reading) {
	for uid, entries := range r.State.Pods {
		if countParts(entries) <= countParts(l.lastState[uid]) || slices.ContainsFunc(r.Objects, func(pod node.Pod) bool { return pod.UID == uid }) {
			continue
		}
		if i := slices.IndexFunc(l.orphans, func(o orphan) bool { return o.uid == uid }); i >= 0 {
			l.orphans[i].since = r.At
		} else {
			l.orphans = append(l.orphans, orphan{uid: uid, since: r.At})
		}
	}
}

func countParts(entries []node.ContainerResources) (parts int) {
	for _, entry := range entries {
		parts += min(len(entry.CPUs), 1) + min(len(entry.Memory), 1) + min(len(entry.Devices), 1)
	}
	return parts
}

// owners finds the UID of a listed pod, by looking for its holdings in the state files.
type owners struct {
	reading *node.Reading
	// unknown indexes the entries of UIDs that no Pod object has. It is built on first use.
	unknown map[sample][]types.UID
}

// sample is one CPU, device or memory block of a container. No two live pods share a CPU or a device.
type sample struct {
	container, resource, id string
	number                  int64
}

// samplesOf returns one sample for each kind of resource, the most telling first.
func samplesOf(c node.ContainerResources) []sample {
	samples := make([]sample, 0, 3)
	if len(c.CPUs) > 0 {
		samples = append(samples, sample{container: c.Name, number: int64(c.CPUs[0])})
	}
	if len(c.Devices) > 0 {
		samples = append(samples, sample{container: c.Name, resource: string(c.Devices[0].Resource), id: c.Devices[0].IDs[0]})
	}
	if len(c.Memory) > 0 {
		samples = append(samples, sample{container: c.Name, resource: string(c.Memory[0].Resource), number: c.Memory[0].Bytes})
	}
	return samples
}

// of returns "" if the state files do not tell. object is the Pod of the same name, or nil.
func (o *owners) of(entry *node.PodResources, object *node.Pod) types.UID {
	state := o.reading.State
	i := slices.IndexFunc(entry.Containers, func(c node.ContainerResources) bool { return !c.Empty() })
	if i < 0 || len(state.Pods) == 0 {
		return ""
	}
	wanted := samplesOf(entry.Containers[i])[0]
	if object != nil {
		own := node.ContainerResources{Name: wanted.container, Resources: node.HeldBy(state.Pods[object.UID], wanted.container)}
		if slices.Contains(samplesOf(own), wanted) {
			return object.UID
		}
		// A stale file would name whoever held these CPUs before.
		if len(state.Stale) > 0 && object.MayHold() {
			return ""
		}
	}
	if o.unknown == nil {
		o.indexUnknown()
	}
	candidates := o.unknown[wanted]
	if len(candidates) == 0 {
		return ""
	}
	o.unknown[wanted] = candidates[1:]
	return candidates[0]
}

func (o *owners) indexUnknown() {
	known := make(map[types.UID]bool, len(o.reading.Objects))
	for i := range o.reading.Objects {
		known[o.reading.Objects[i].UID] = true
	}
	o.unknown = map[sample][]types.UID{}
	for uid, entries := range o.reading.State.Pods {
		for _, entry := range entries {
			for _, s := range samplesOf(entry) {
				if !known[uid] {
					o.unknown[s] = append(o.unknown[s], uid)
				}
			}
		}
	}
	for _, uids := range o.unknown {
		slices.SortFunc(uids, func(a, b types.UID) int { return strings.Compare(string(a), string(b)) })
	}
}
