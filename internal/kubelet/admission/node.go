// Package admission tells whether a kubelet would admit a pod, and on which zones. It is pure: no clock, logger or client.
//
// It takes the kubelet's steps in the kubelet's order. The topology manager merges the hints of the device, CPU and
// memory managers into one set of zones. Those three then allocate, container by container. Last, the pod's requests
// must fit the Node's allocatable. versions.go lists how kubelets 1.30 to 1.37 differ. `make oracle` compares
// the rules with a real kubelet.
package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Node is a kubelet with its inventory. It is never modified, so any number of goroutines may ask it.
type Node struct {
	*node.Inventory
	layout
	options
	// zones leaves out those that have nothing.
	zones node.ZoneSet
	// requests is parallel to the tenants.
	requests [][]node.Request
	vacancy  *node.Vacancy
	// unrequested is what the tenants' requests leave of the Node's allocatable.
	unrequested []node.Request
}

// New returns the kubelet of an inventory.
func New(inventory *node.Inventory) *Node {
	n := &Node{Inventory: inventory, layout: layoutOf(inventory), options: optionsOf(inventory.Policy)}
	n.requests = make([][]node.Request, len(n.Tenants))
	n.zones = n.cpusPerZone.Zones()
	for _, stock := range n.Memory {
		n.zones |= stock.Allocatable.Zones()
	}
	for _, stock := range n.Devices {
		n.zones |= stock.Zones
	}
	for i, tenant := range n.Tenants {
		if tenant.Pod != nil {
			n.requests[i] = tenant.Pod.Requests()
		}
	}
	return n.withTenants(n.Tenants, n.requests)
}

// Without returns the node as it would be after the end of some tenants.
func (n *Node) Without(hasEnded func(node.Tenant) bool) *Node {
	return n.without(func(i int) bool { return hasEnded(n.Tenants[i]) })
}

func (n *Node) without(hasEnded func(tenant int) bool) *Node {
	tenants := make([]node.Tenant, 0, len(n.Tenants))
	requests := make([][]node.Request, 0, len(n.Tenants))
	for i := range n.Tenants {
		if !hasEnded(i) {
			tenants = append(tenants, n.Tenants[i])
			requests = append(requests, n.requests[i])
		}
	}
	return n.withTenants(tenants, requests)
}

func (n *Node) withTenants(tenants []node.Tenant, requests [][]node.Request) *Node {
	changed := *n
	changed.Inventory = new(*n.Inventory)
	changed.Tenants = tenants
	changed.requests = requests
	changed.vacancy = changed.Vacancy(nil)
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
	return slices.DeleteFunc(n.Pinned(pod, c), func(request node.Request) bool { return node.IsExtended(request.Name) && !n.hasPlugin(request.Name) })
}

// pinnedAtOnce returns the most that a pod has pinned at any time.
func (n *Node) pinnedAtOnce(pod *node.Pod) []node.Request {
	return pod.Peak(func(c node.Container) []node.Request { return n.pinned(pod, c) })
}

// Aligns tells whether the kubelet gives the pod anything on a zone.
func (n *Node) Aligns(pod *node.Pod) bool {
	return slices.ContainsFunc(n.pinnedAtOnce(pod), func(request node.Request) bool { return request.Count > 0 && n.hasZones(request.Name) })
}

func (n *Node) hasPlugin(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.Devices, func(stock node.DeviceStock) bool { return stock.Resource == name })
}

// hasZones is false for a device whose plugin reports no topology.
func (n *Node) hasZones(name corev1.ResourceName) bool {
	hasTopology := func(stock node.DeviceStock) bool {
		return stock.Resource == name && (stock.Zones != 0 || stock.IsStray)
	}
	return !node.IsExtended(name) || slices.ContainsFunc(n.Devices, hasTopology)
}

// only returns the requests of one kind.
func only(requests []node.Request, isKind func(corev1.ResourceName) bool) []node.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(request node.Request) bool { return !isKind(request.Name) })
}
