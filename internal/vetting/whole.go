package vetting

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// lack names the first thing that the kubelet would give the pod and does not list, or is empty.
// Amounts are not compared: each manager assigns to a container in one step, and a resize changes the request first.
func (j *Judge) lack(pod node.Pair) string {
	for _, container := range pod.Object.Containers {
		if container.Role == node.Init {
			continue
		}
		held, listed := pod.Listed.Container(container.Name)
		switch shared := pod.Listed.Shared; {
		case !listed:
			return "its container " + container.Name
		case j.pinsCPUs(pod.Object, container) && len(held.CPUs)+len(shared.CPUs) == 0:
			return "the CPUs of " + container.Name
		case j.pinsMemory(pod.Object, container) && len(held.Memory)+len(shared.Memory) == 0:
			return "the memory of " + container.Name
		}
		for _, request := range container.Extended {
			isRequested := func(d node.Device) bool { return d.Resource == request.Name }
			if request.Count > 0 && !slices.ContainsFunc(held.Devices, isRequested) {
				return "the " + string(request.Name) + " of " + container.Name
			}
		}
	}
	return ""
}

// wouldPin tells whether the pod's admission can change any number.
func (j *Judge) wouldPin(pod *node.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c node.Container) bool {
		return j.pinsCPUs(pod, c) || j.pinsMemory(pod, c) || len(c.Extended) > 0
	})
}

func (j *Judge) pinsCPUs(pod *node.Pod, c node.Container) bool {
	return !j.cpu.off && pod.PinnedCPUs(c) > 0
}

func (j *Judge) pinsMemory(pod *node.Pod, c node.Container) bool {
	return !j.memory.off && pod.PinnedMemory(c) > 0
}
