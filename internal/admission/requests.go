package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	// MilliPerCPU converts between CPUs and the unit of a request.
	MilliPerCPU = 1000
	// maxAmount, 4 PiB, is more than any node has, and keeps every sum from overflowing.
	maxAmount = 1 << 52
)

// ContainerRequests returns all that a container requests, in the order of accounting.CompareResources within each kind.
func ContainerRequests(c node.Container) []node.Request {
	memory := c.MemoryBytes
	for _, pages := range c.HugePages {
		memory -= pages.Count
	}
	var requests []node.Request
	for _, own := range []node.Request{
		{Name: corev1.ResourceCPU, Count: c.MilliCPU}, {Name: corev1.ResourceMemory, Count: memory}, {Name: corev1.ResourceEphemeralStorage, Count: c.StorageBytes},
	} {
		if own.Count > 0 {
			requests = append(requests, own)
		}
	}
	return slices.Concat(requests, c.HugePages, c.Extended)
}

// Requests returns what a pod takes of the Node's allocatable, its place among the node's pods included.
func Requests(pod *node.Pod) []node.Request {
	total := peak(pod, ContainerRequests)
	for _, request := range pod.PodLevel {
		total[request.Name] = request.Count
	}
	for _, request := range pod.Overhead {
		total[request.Name] += request.Count
	}
	for _, name := range pod.ServedByDRA {
		delete(total, name)
	}
	total[corev1.ResourcePods] = 1
	return inOrder(total)
}

// peak returns the most that a pod needs at once. An init container runs beside the sidecars before it, and nothing else.
func peak(pod *node.Pod, requestsOf func(node.Container) []node.Request) map[corev1.ResourceName]int64 {
	lasting, most := map[corev1.ResourceName]int64{}, map[corev1.ResourceName]int64{}
	for _, c := range pod.Containers {
		for _, request := range requestsOf(c) {
			needed := min(lasting[request.Name]+min(request.Count, maxAmount), maxAmount)
			if most[request.Name] = max(most[request.Name], needed); c.Role != node.Init {
				lasting[request.Name] = needed
			}
		}
	}
	return most
}

func inOrder(amounts map[corev1.ResourceName]int64) []node.Request {
	requests := make([]node.Request, 0, len(amounts))
	for _, name := range slices.SortedFunc(maps.Keys(amounts), accounting.CompareResources) {
		requests = append(requests, node.Request{Name: name, Count: amounts[name]})
	}
	return requests
}

// AmountOf returns 0 for a resource that is not in the list.
func AmountOf(requests []node.Request, name corev1.ResourceName) int64 {
	amount, _ := lookUp(requests, name)
	return amount
}

func lookUp(requests []node.Request, name corev1.ResourceName) (amount int64, found bool) {
	for _, request := range requests {
		if request.Name == name {
			return request.Count, true
		}
	}
	return 0, false
}

// pinned returns the requests of a container that a manager allocates. With pod-level resources, only devices are.
func (n *Node) pinned(pod *node.Pod, c node.Container) []node.Request {
	pins := pod.Guaranteed && len(pod.PodLevel) == 0
	return slices.DeleteFunc(ContainerRequests(c), func(request node.Request) bool {
		switch {
		case request.Name == corev1.ResourceCPU:
			return !pins || !n.PinsCPUs || request.Count%MilliPerCPU != 0
		case node.IsMemory(request.Name):
			return !pins || !n.PinsMemory
		}
		_, isServed := n.devicesOf(request.Name)
		return !isServed || slices.Contains(pod.ServedByDRA, request.Name)
	})
}

// Aligns tells whether the kubelet gives the pod anything on a zone.
func (n *Node) Aligns(pod *node.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c node.Container) bool {
		return slices.ContainsFunc(n.pinned(pod, c), func(request node.Request) bool { return request.Count > 0 && n.hasZones(request.Name) })
	})
}

// hasZones is false for a device whose plugin reports no topology.
func (n *Node) hasZones(name corev1.ResourceName) bool {
	zones, _ := n.devicesOf(name)
	return zones != 0 || !node.IsExtended(name)
}

func only(requests []node.Request, isKind func(corev1.ResourceName) bool) []node.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(request node.Request) bool { return !isKind(request.Name) })
}
