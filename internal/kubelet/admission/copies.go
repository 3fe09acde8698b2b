package admission

import (
	"maps"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// With returns the node as an admission of the pod leaves it. Where that can go several ways, it takes the first.
// If none admits the pod, it returns the node as it is, and false.
//
// It ignores the annotation that requires alignment, as the kubelet does: a pod that is bound takes its resources,
// aligned or not. Ask Judge whether a pod may go to the node.
func (n *Node) With(pod *node.Pod) (after *Node, isAdmitted bool) {
	after, _ = newSearch().after(n, withoutAnnotation(pod))
	if after == nil {
		return n, false
	}
	return after, true
}

// Copies returns how many copies of a pod, up to most, are sure to be admitted one after the other. stop is why the next
// copy would or might be rejected. It is nil if all fit, or if no reason is known.
func (n *Node) Copies(pod *node.Pod, most int) (count int, stop *Rejection) {
	for ; count < most; count++ {
		after, verdict := newSearch().after(n, pod)
		if verdict != Admitted {
			if rejections := n.Admit(pod).Rejections; len(rejections) > 0 {
				stop = &rejections[0]
			}
			break
		}
		n = after
	}
	return count, stop
}

func (s *search) after(n *Node, pod *node.Pod) (*Node, Verdict) {
	var after *Node
	verdict, isComplete := s.follow(n, pod, func(tried *attempt, rejection *Rejection) {
		if rejection == nil && after == nil {
			after = tried.settle()
		}
	})
	if !isComplete && s.retry(n) {
		return s.after(n, pod)
	}
	return after, verdict
}

// settle returns the node with the pod that this attempt has admitted among its assigned pods.
func (a *attempt) settle() *Node {
	assigned := node.AssignedPod{Name: a.pod.Name, Pod: a.pod, Share: node.Share{Memory: a.blocks}}
	for i, wasFree := range a.available.IsFree {
		if wasFree && !a.free.IsFree[i] {
			assigned.CPUs = append(assigned.CPUs, i)
		}
	}
	for i, before := range a.available.Devices {
		if taken := before - a.free.Devices[i]; taken > 0 {
			assigned.Devices = append(assigned.Devices, node.DeviceShare{Kind: i, Held: taken, Taken: taken})
		}
	}
	requests := a.pod.Requests()
	after := *a.Node
	after.Inventory = new(*a.Inventory)
	after.AssignedPods = append(slices.Clip(a.AssignedPods), assigned)
	after.requests = append(slices.Clip(a.requests), requests)
	after.available = a.free
	after.unrequested = less(a.unrequested, requests)
	// The memory manager ties the zones of a new block into one group, even where older blocks imply another.
	after.MemoryGroups = map[int]node.ZoneSet{}
	maps.Copy(after.MemoryGroups, a.MemoryGroups)
	for zone, group := range a.free.Groups {
		if group != a.available.Groups[zone] {
			after.MemoryGroups[zone] = group
		}
	}
	return &after
}
