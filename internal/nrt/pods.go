package nrt

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// NamesPods tells whether the object lists its pods and what each holds. Older and other exporters' objects do not.
func (s *Stored) NamesPods() bool { return s.namesPods }

// AccountsFor tells whether the numbers include all that a pod bound to the node gets there.
// An object that names no pods is taken to account for those that have started.
func (s *Stored) AccountsFor(pod *node.Pod) bool {
	if pod.Finished() || !s.managers.PinsAnything(pod) {
		return true
	}
	if !s.namesPods {
		return pod.HasStarted()
	}
	keys := keysOf(pod)
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.isAccounted && slices.Contains(keys[:], h.key) })
}

// Lists tells whether the object names a pod by its UID.
func (s *Stored) Lists(pod *node.Pod) bool {
	key := keysOf(pod)[0]
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.key == key })
}

// HasAdmitted tells whether the numbers include all that the pod of a UID got. It needs no Pod object.
func (s *Stored) HasAdmitted(uid types.UID) bool {
	key := keyOf(string(uid), true)
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.isAccounted && h.key == key })
}

// Departed counts the pods that the object names by UID, and that have finished or been deleted since.
func (s *Stored) Departed(pods []*node.Pod) (count int) {
	live := byKey(pods)
	for _, h := range s.holders {
		if h.key.isOfUID && len(live[h.key]) == 0 {
			count++
		}
	}
	return count
}

// WithoutDeparted returns the object less the pods that Departed counts.
func (s *Stored) WithoutDeparted(pods []*node.Pod) *Stored {
	if !s.namesPods {
		return s
	}
	live := byKey(pods)
	hasDeparted := func(h holder) bool { return h.key.isOfUID && len(live[h.key]) == 0 }
	rest := *s
	rest.holders = slices.DeleteFunc(slices.Clone(s.holders), hasDeparted)
	rest.unpack = func() *node.Inventory {
		inventory := s.unpack()
		all := inventory.AssignedPods
		inventory.AssignedPods = nil
		for i, h := range s.holders {
			if !hasDeparted(h) {
				inventory.AssignedPods = append(inventory.AssignedPods, all[i])
			}
		}
		return inventory
	}
	return &rest
}

func byKey(pods []*node.Pod) map[podKey][]*node.Pod {
	live := map[podKey][]*node.Pod{}
	for _, pod := range pods {
		if !pod.MayHold() {
			continue
		}
		for _, key := range keysOf(pod) {
			live[key] = append(live[key], pod)
		}
	}
	return live
}

// Inventory returns the node as far as the API shows it, given its Node's allocatable and the pods that are bound to it.
// What the object lists for a pod that is not among them stays taken, by a pod without a name. For a node without an
// object, call it on nil.
func (s *Stored) Inventory(allocatable []node.Request, pods []*node.Pod) *node.Inventory {
	inventory := &node.Inventory{Policy: node.Policy{Topology: node.TopologyNone, Scope: node.ContainerScope}}
	var holders []holder
	if s != nil {
		inventory = s.unpack()
		holders = s.holders
	}
	inventory.Allocatable = allocatable
	live := byKey(pods)
	isAssigned := map[*node.Pod]bool{}
	for i, h := range holders {
		// If two pods have the same key, either could be the one that the object means.
		if named := live[h.key]; len(named) == 1 && !isAssigned[named[0]] {
			isAssigned[named[0]] = true
			inventory.AssignedPods[i].Name = named[0].Name
			inventory.AssignedPods[i].Pod = named[0]
		}
	}
	inventory.AssignedPods = slices.Grow(inventory.AssignedPods, len(pods)-len(isAssigned))
	for _, pod := range pods {
		if !pod.Finished() && !isAssigned[pod] {
			inventory.AssignedPods = append(inventory.AssignedPods, node.AssignedPod{Name: pod.Name, Pod: pod})
		}
	}
	return inventory
}
