// Package node has the plain types that describe one node: its machine, its pods, and what they hold.
package node

import (
	"iter"
	"time"
)

// Reading is the input of vetting and accounting.
type Reading struct {
	At time.Time `json:"at"`
	// KubeletStarted is when the kubelet made its socket.
	KubeletStarted time.Time `json:"kubeletStarted"`
	Machine        Machine   `json:"machine"`
	Policy         Policy    `json:"policy"`
	// HasObjects is false where Pod objects cannot be read.
	HasObjects bool `json:"hasObjects"`
	// Objects were taken before Listed. Both are in order of name.
	Objects     []Pod          `json:"objects"`
	Listed      []PodResources `json:"listed"`
	Allocatable Resources      `json:"allocatable"`
	State       State          `json:"state"`
	// NodeAllocatable is the Node's status.allocatable, which bounds the sum of all pods' requests.
	NodeAllocatable []Request `json:"nodeAllocatable,omitempty"`
}

// Pair is one pod as the API server and the kubelet show it. One of the two may be nil.
type Pair struct {
	Name   PodName
	Object *Pod
	Listed *PodResources
}

// Live tells whether the pod can hold anything. A listed pod with no object does.
func (p Pair) Live() bool {
	return p.Object == nil || !p.Object.Finished()
}

// Pods pairs the objects with the listed pods, in order of name.
func (r *Reading) Pods() iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for objects, listed := r.Objects, r.Listed; len(objects) > 0 || len(listed) > 0; {
			var pod Pair
			if len(listed) == 0 || len(objects) > 0 && objects[0].Name.Compare(listed[0].Name) <= 0 {
				pod.Name, pod.Object, objects = objects[0].Name, &objects[0], objects[1:]
			}
			if len(listed) > 0 && (pod.Object == nil || listed[0].Name == pod.Name) {
				pod.Name, pod.Listed, listed = listed[0].Name, &listed[0], listed[1:]
			}
			if !yield(pod) {
				return
			}
		}
	}
}
