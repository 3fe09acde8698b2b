// Package admission tells whether a kubelet would admit a pod, and on which zones. It is pure: it has no clock, logger
// or client.
//
// It takes the kubelet's steps in the kubelet's order, and attempt.admit in admit.go is the place to start reading. The
// topology manager merges the hints of the device, CPU and memory managers into one set of zones (topology.go). Those
// three then allocate, container by container (devices.go, cpus.go, memory.go). Last, the pod's requests must fit the
// Node's allocatable (allocatable.go).
//
// Where the kubelet's choice cannot be known, search.go tries every possibility. versions.go lists how kubelets 1.30 to
// 1.37 differ, and `make oracle` compares the rules with a real kubelet.
package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Node is the model of one kubelet, with its machine and its pods. It is never modified, so any number of goroutines may
// ask it.
type Node struct {
	*node.Inventory
	layout
	options
	// zones has the zones with CPUs, memory or devices.
	zones node.ZoneSet
	// requests has the requests of each of the AssignedPods, and available is what those pods leave of the zones.
	requests  [][]node.Request
	available *node.FreeResources
	// unrequested is what the assigned pods' requests leave of the Node's allocatable.
	unrequested []node.Request
}

// New returns the kubelet of an inventory.
func New(inventory *node.Inventory) *Node {
	n := &Node{Inventory: inventory, layout: layoutOf(inventory), options: optionsOf(inventory.Policy)}
	n.requests = make([][]node.Request, len(n.AssignedPods))
	n.zones = n.cpusPerZone.Zones()
	for _, kind := range n.Memory {
		n.zones |= kind.Allocatable.Zones()
	}
	for _, kind := range n.Devices {
		n.zones |= kind.Zones
	}
	for i, assigned := range n.AssignedPods {
		if assigned.Pod != nil {
			n.requests[i] = assigned.Pod.Requests()
		}
	}
	return n.withPods(n.AssignedPods, n.requests)
}

// Without returns the node as it would be after the end of some of its pods.
func (n *Node) Without(hasEnded func(node.AssignedPod) bool) *Node {
	return n.WithoutIndexes(func(i int) bool { return hasEnded(n.AssignedPods[i]) })
}

// WithoutIndexes is Without for pods that are known by their index in AssignedPods.
func (n *Node) WithoutIndexes(hasEnded func(i int) bool) *Node {
	pods := make([]node.AssignedPod, 0, len(n.AssignedPods))
	requests := make([][]node.Request, 0, len(n.AssignedPods))
	for i := range n.AssignedPods {
		if !hasEnded(i) {
			pods = append(pods, n.AssignedPods[i])
			requests = append(requests, n.requests[i])
		}
	}
	return n.withPods(pods, requests)
}

func (n *Node) withPods(pods []node.AssignedPod, requests [][]node.Request) *Node {
	changed := *n
	changed.Inventory = new(*n.Inventory)
	changed.AssignedPods = pods
	changed.requests = requests
	changed.available = changed.Free(nil)
	changed.unrequested = less(n.Allocatable, requests...)
	return &changed
}

// less returns what some pods' requests leave of the amounts.
func less(amounts []node.Request, requests ...[]node.Request) []node.Request {
	left := slices.Clone(amounts)
	for i := range left {
		for _, requested := range requests {
			left[i].Count -= node.AmountOf(requested, left[i].Name)
		}
	}
	return left
}

// pinned returns the requests of a container that a manager of this node allocates.
func (n *Node) pinned(pod *node.Pod, c node.Container) []node.Request {
	return slices.DeleteFunc(n.Pinned(pod, c), func(request node.Request) bool {
		return node.IsExtended(request.Name) && !n.hasPlugin(request.Name)
	})
}

// AllocatedAtOnce returns the most that the managers allocate to a pod at any time.
func (n *Node) AllocatedAtOnce(pod *node.Pod) []node.Request {
	return pod.Peak(func(c node.Container) []node.Request { return n.pinned(pod, c) })
}

// Aligns tells whether the kubelet gives the pod anything on a zone.
func (n *Node) Aligns(pod *node.Pod) bool {
	return slices.ContainsFunc(n.AllocatedAtOnce(pod), func(request node.Request) bool {
		return request.Count > 0 && n.hasZones(request.Name)
	})
}

func (n *Node) hasPlugin(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.Devices, func(kind node.DeviceKind) bool { return kind.Resource == name })
}

// hasZones tells whether a resource comes from zones. A device does not if its plugin reports no topology.
func (n *Node) hasZones(name corev1.ResourceName) bool {
	hasTopology := func(kind node.DeviceKind) bool {
		return kind.Resource == name && (kind.Zones != 0 || kind.IsStray)
	}
	return !node.IsExtended(name) || slices.ContainsFunc(n.Devices, hasTopology)
}

// only returns the requests whose name passes a test.
func only(requests []node.Request, isKind func(corev1.ResourceName) bool) []node.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(request node.Request) bool { return !isKind(request.Name) })
}
