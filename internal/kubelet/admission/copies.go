package admission

import (
	"maps"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// With returns the node as an admission of the pod leaves it. Where that can go several ways, it takes the first.
// If none admits the pod, it returns the node as it is, and false.
func (n *Node) With(pod *node.Pod) (after *Node, isAdmitted bool) {
	after, _ = newSearch().after(n, pod)
	if after == nil {
		return n, false
	}
	return after, true
}

// Copies returns how many copies of a pod are sure to be admitted one after the other, up to most.
// stop is why the next is rejected. It is nil if all fit, or if nothing certain can be said against the next.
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
	verdict, isComplete := s.follow(n, pod, func(course *attempt, rejection *Rejection) {
		if rejection == nil && after == nil {
			after = course.settle()
		}
	})
	if !isComplete && s.retry(n) {
		return s.after(n, pod)
	}
	return after, verdict
}

// settle returns the node with the pod that this course has admitted as a tenant.
func (a *attempt) settle() *Node {
	tenant := node.Tenant{Name: a.pod.Name, Pod: a.pod, Share: node.Share{Memory: a.blocks}}
	for i, wasFree := range a.vacancy.IsFree {
		if wasFree && !a.free.IsFree[i] {
			tenant.CPUs = append(tenant.CPUs, i)
		}
	}
	for i, before := range a.vacancy.Devices {
		if taken := before - a.free.Devices[i]; taken > 0 {
			tenant.Devices = append(tenant.Devices, node.DeviceShare{Stock: i, Held: taken, Taken: taken})
		}
	}
	requests := a.pod.Requests()
	after := *a.Node
	after.Inventory = new(*a.Inventory)
	after.Tenants = append(slices.Clip(a.Tenants), tenant)
	after.requests = append(slices.Clip(a.requests), requests)
	after.vacancy = a.free
	after.unrequested = less(a.unrequested, requests)
	// A new block sets its zones' group, whatever the older blocks imply.
	after.MemoryGroups = map[int]node.ZoneSet{}
	maps.Copy(after.MemoryGroups, a.MemoryGroups)
	for zone, group := range a.free.Groups {
		if group != a.vacancy.Groups[zone] {
			after.MemoryGroups[zone] = group
		}
	}
	return &after
}
