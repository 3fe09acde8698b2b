package ledger

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// owners finds the UID of a listed pod, by looking for its holdings in the state files.
type owners struct {
	state node.State
	// known has the UID of each orphan whose name and UID are both known.
	known map[node.PodName]types.UID
	// unclaimed has the UIDs in the state files that belong to no Pod object, and that no listed pod has been matched
	// with yet.
	unclaimed []types.UID
}

func newOwners(r *node.Reading, orphans []orphan) *owners {
	o := &owners{state: r.State, known: map[node.PodName]types.UID{}}
	entries := maps.Clone(r.State.Pods)
	for _, orphan := range orphans {
		if orphan.name != (node.PodName{}) {
			o.known[orphan.name] = orphan.uid
		}
	}
	for name, uid := range o.known {
		// A Pod object that comes late may show that the guess was wrong.
		if r.PodObject(name) == nil {
			delete(entries, uid)
		}
	}
	for i := range r.PodObjects {
		delete(entries, r.PodObjects[i].UID)
	}
	// Memory has no ids, so a dead pod's entry can look like a live one's. The one that holds more is the safer guess.
	o.unclaimed = slices.SortedFunc(maps.Keys(entries), func(a, b types.UID) int {
		return cmp.Or(cmp.Compare(countParts(entries[b]), countParts(entries[a])), cmp.Compare(a, b))
	})
	return o
}

func hasObject(r *node.Reading, uid types.UID) bool {
	for i := range r.PodObjects {
		if r.PodObjects[i].UID == uid {
			return true
		}
	}
	return false
}

// of returns the UID of a listed pod, or "" if the state files do not tell. object is the Pod of the same name, or nil.
func (o *owners) of(entry *node.PodResources, object *node.Pod) types.UID {
	hasEntry := func(uid types.UID) bool { return holdsTheSame(entry, o.state.Pods[uid]) }
	switch {
	case object != nil && hasEntry(object.UID):
		return object.UID
	case hasEntry(o.known[entry.Name]):
		return o.claim(o.known[entry.Name])
	// A stale file would name whoever held these CPUs before.
	case object != nil && object.MayHold() && len(o.state.Stale) > 0:
		return ""
	}
	i := slices.IndexFunc(o.unclaimed, hasEntry)
	if i < 0 {
		return ""
	}
	return o.claim(o.unclaimed[i])
}

func (o *owners) claim(uid types.UID) types.UID {
	o.unclaimed = slices.DeleteFunc(o.unclaimed, func(other types.UID) bool { return other == uid })
	return uid
}

// holdsTheSame tells whether a listed pod and some containers in the state files are the same pod. One CPU or device is
// enough to tell, since no two live pods share one. Only a pod with neither is compared by its memory.
func holdsTheSame(entry *node.PodResources, containers []node.ContainerResources) bool {
	for _, listed := range entry.Containers {
		other := node.HeldBy(containers, listed.Name)
		switch {
		case len(listed.CPUs) > 0:
			return slices.Contains(other.CPUs, listed.CPUs[0])
		case len(listed.Devices) > 0:
			_, _, found := other.Devices.Find(listed.Devices[0].Resource, listed.Devices[0].IDs[0])
			return found
		case len(listed.Memory) > 0:
			return len(other.CPUs)+len(other.Devices) == 0 &&
				slices.EqualFunc(listed.Memory, other.Memory, func(a, b node.MemoryBlock) bool {
					return a.Resource == b.Resource && a.Bytes == b.Bytes && slices.Equal(a.Zones, b.Zones)
				})
		}
	}
	return false
}
