package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Managers tells which of the kubelet's managers are on. The device manager always is.
type Managers struct {
	PinsCPUs, PinsMemory bool
}

// Manages tells whether the manager of a resource is on.
func (m Managers) Manages(name corev1.ResourceName) bool {
	switch {
	case name == corev1.ResourceCPU:
		return m.PinsCPUs
	case IsMemory(name):
		return m.PinsMemory
	}
	return IsExtended(name)
}

// Pinned returns the requests of a container that a manager allocates.
//
// Only a Guaranteed pod without pod-level resources gets CPUs and memory, and only whole CPUs. Any pod gets devices,
// if a plugin serves them. A request for zero devices is included, since it has a say in the choice of zones.
func (m Managers) Pinned(pod *Pod, c Container) []Request {
	return slices.DeleteFunc(c.Charges(), func(request Request) bool {
		switch {
		case !m.Manages(request.Name):
			return true
		case IsExtended(request.Name):
			return slices.Contains(pod.ServedByDRA, request.Name)
		case request.Name == corev1.ResourceCPU && request.Count%MilliPerCPU != 0:
			return true
		}
		return !pod.Guaranteed || len(pod.PodLevel) > 0
	})
}

// PinsAnything tells whether some container of a pod gets more than nothing.
func (m Managers) PinsAnything(pod *Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c Container) bool {
		return slices.ContainsFunc(m.Pinned(pod, c), func(request Request) bool { return request.Count > 0 })
	})
}
