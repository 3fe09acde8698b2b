// Package reading holds everything that one scan of the node found.
package reading

import (
	"iter"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/allocation"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
)

// Reading is the input of vetting and accounting.
type Reading struct {
	At time.Time `json:"at"`
	// KubeletStarted is when the kubelet made its socket.
	KubeletStarted time.Time            `json:"kubeletStarted"`
	Machine        sysfs.Machine        `json:"machine"`
	Policy         kubeletconfig.Policy `json:"policy"`
	// HasObjects is false where Pod objects cannot be read.
	HasObjects bool `json:"hasObjects"`
	// Objects were taken before Listed. Both are in order of name.
	Objects     []workload.Pod       `json:"objects"`
	Listed      []allocation.Pod     `json:"listed"`
	Allocatable allocation.Resources `json:"allocatable"`
	State       checkpoint.State     `json:"state"`
}

// Pod is one pod as the API server and the kubelet show it. One of the two may be nil.
type Pod struct {
	Name   workload.Name
	Object *workload.Pod
	Listed *allocation.Pod
}

// Live tells whether the pod can hold anything. A listed pod with no object does.
func (p Pod) Live() bool {
	return p.Object == nil || !p.Object.Finished()
}

// Pods pairs the objects with the listed pods, in order of name.
func (r *Reading) Pods() iter.Seq[Pod] {
	return func(yield func(Pod) bool) {
		for objects, listed := r.Objects, r.Listed; len(objects) > 0 || len(listed) > 0; {
			var pod Pod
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
