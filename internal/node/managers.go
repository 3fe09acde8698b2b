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

// PodLevelSkippedSince is the release from which the CPU and memory managers pass over a pod with pod-level resources.
const PodLevelSkippedSince KubeletVersion = 34

// ForManagersOf returns the pod as the managers of a kubelet see it. Older ones know nothing of pod-level resources,
// and pin its containers like any others. A version that is not known counts as a recent one.
func (p *Pod) ForManagersOf(version KubeletVersion) *Pod {
	if len(p.PodLevel) == 0 || version == 0 || version >= PodLevelSkippedSince {
		return p
	}
	plain := *p
	plain.PodLevel = nil
	return &plain
}

// Pinned is Managers.Pinned for the version of this node's kubelet.
func (inv *Inventory) Pinned(pod *Pod, c Container) []Request {
	return inv.Managers.Pinned(pod.ForManagersOf(inv.Version), c)
}

// PinsAnything is Managers.PinsAnything for the version of this node's kubelet.
func (inv *Inventory) PinsAnything(pod *Pod) bool {
	return inv.Managers.PinsAnything(pod.ForManagersOf(inv.Version))
}
