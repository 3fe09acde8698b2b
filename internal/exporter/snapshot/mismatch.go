package snapshot

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Mismatches names the resources on which the parts of a snapshot disagree. A resource's name stands in several of
// them, so an edit by hand that misses one would otherwise change the result without a word.
func (s *Snapshot) Mismatches() []string {
	mismatches := slices.Concat(s.namesBesideNode(), s.namesBesideRequests())
	slices.Sort(mismatches)
	return slices.Compact(mismatches)
}

// namesBesideNode compares each part of the snapshot with the names in the Node's allocatable.
func (s *Snapshot) namesBesideNode() (mismatches []string) {
	if len(s.NodeResources) == 0 {
		return nil
	}
	check := func(part string, names ...corev1.ResourceName) {
		for _, name := range names {
			if !slices.Contains(s.NodeResources, name) {
				mismatches = append(mismatches, fmt.Sprintf("%s has the resource %s, and nodeResources does not", part, name))
			}
		}
	}
	check("reading.allocatable", namesIn(s.Reading.Allocatable)...)
	for _, amount := range s.Reading.NodeAllocatable {
		check("reading.nodeAllocatable", amount.Name)
	}
	for _, name := range s.NodeResources {
		if _, isListed := node.LookUp(s.Reading.NodeAllocatable, name); !isListed && len(s.Reading.NodeAllocatable) > 0 {
			mismatches = append(mismatches, fmt.Sprintf("nodeResources has the resource %s, and reading.nodeAllocatable does not", name))
		}
	}
	for _, device := range s.Published {
		check("published", device.Resource)
	}
	return mismatches
}

// namesBesideRequests finds the containers that hold a resource which they do not request.
func (s *Snapshot) namesBesideRequests() (mismatches []string) {
	check := func(part string, pod *node.Pod, holdings []node.ContainerResources) {
		for _, container := range pod.Containers {
			for _, name := range namesIn(node.HeldBy(holdings, container.Name)) {
				_, isRequested := node.LookUp(container.Requests(), name)
				// Format 1 does not have the requests for hugepages.
				if !isRequested && name != corev1.ResourceMemory && (s.Version > 1 || !node.IsMemory(name)) {
					mismatches = append(mismatches,
						fmt.Sprintf("%s gives pod %s the resource %s, which it does not request", part, pod.Name, name))
				}
			}
		}
	}
	for i := range s.Reading.PodObjects {
		pod := &s.Reading.PodObjects[i]
		check("reading.state", pod, s.Reading.State.Pods[pod.UID])
	}
	for _, listed := range s.Reading.Listed {
		// Until a pod has started, what is listed under its name may belong to an earlier pod of that name.
		if pod := s.Reading.PodObject(listed.Name); pod != nil && pod.HasStarted() {
			check("reading.listed", pod, listed.Containers)
		}
	}
	return mismatches
}

func namesIn(resources node.Resources) (names []corev1.ResourceName) {
	for _, block := range resources.Memory {
		names = append(names, block.Resource)
	}
	for _, pool := range resources.Devices {
		names = append(names, pool.Resource)
	}
	return names
}
