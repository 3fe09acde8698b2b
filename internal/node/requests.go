package node

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// MilliPerCPU converts between CPUs and the unit of a request.
	MilliPerCPU = 1000
	// MaxAmount, 4 PiB, is more than any node has. Amounts are cut to it, so that no sum overflows.
	MaxAmount = 1 << 52
)

// Request is an amount of one resource: thousandths of a CPU, bytes, or devices.
type Request struct {
	Name  corev1.ResourceName `json:"name"`
	Count int64               `json:"count"`
}

// Quantity returns the amount as a manifest would spell it.
func (r Request) Quantity() resource.Quantity {
	switch {
	case r.Name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(r.Count, resource.DecimalSI)
	case IsMemory(r.Name) || r.Name == corev1.ResourceEphemeralStorage:
		return *resource.NewQuantity(r.Count, resource.BinarySI)
	}
	return *resource.NewQuantity(r.Count, resource.DecimalSI)
}

// RequestsOf returns the amounts of a list, in order of name.
func RequestsOf(list corev1.ResourceList) []Request {
	var requests []Request
	for name, quantity := range list {
		count := quantity.Value()
		if name == corev1.ResourceCPU {
			count = quantity.MilliValue()
		}
		requests = append(requests, Request{Shared(name), count})
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(a.Name, b.Name) })
	return requests
}

// IsMemory tells whether a resource is the memory manager's: memory, or hugepages of some size.
func IsMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) && !IsExtended(name)
}

// IsExtended tells whether a resource is defined outside Kubernetes.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// CompareResources orders resources as zones list them: cpu, memory, hugepages, and then the others.
func CompareResources(a, b corev1.ResourceName) int {
	return cmp.Or(cmp.Compare(rankOf(a), rankOf(b)), cmp.Compare(a, b))
}

func rankOf(name corev1.ResourceName) int {
	switch {
	case name == corev1.ResourceCPU:
		return 0
	case name == corev1.ResourceMemory:
		return 1
	case IsMemory(name):
		return 2
	}
	return 3
}

// LookUp returns the amount of a resource, and whether the list has it.
func LookUp(requests []Request, name corev1.ResourceName) (amount int64, found bool) {
	for _, request := range requests {
		if request.Name == name {
			return request.Count, true
		}
	}
	return 0, false
}

// AmountOf returns 0 for a resource that is not in the list.
func AmountOf(requests []Request, name corev1.ResourceName) int64 {
	amount, _ := LookUp(requests, name)
	return amount
}

// withAmount sets one amount of a list that is in the order of CompareResources.
func withAmount(requests []Request, name corev1.ResourceName, amount int64) []Request {
	if i := slices.IndexFunc(requests, func(r Request) bool { return r.Name == name }); i >= 0 {
		requests[i].Count = amount
		return requests
	}
	i := len(requests)
	for i > 0 && CompareResources(requests[i-1].Name, name) > 0 {
		i--
	}
	return slices.Insert(requests, i, Request{name, amount})
}

// PlainMemory returns the container's request of memory, without its hugepages.
func (c Container) PlainMemory() int64 {
	memory := c.MemoryBytes
	for _, pages := range c.HugePages {
		memory -= pages.Count
	}
	return memory
}

// Requests returns all that the container requests.
func (c Container) Requests() []Request {
	requests := make([]Request, 0, 3+len(c.HugePages)+len(c.Extended))
	native := []Request{
		{corev1.ResourceCPU, c.MilliCPU}, {corev1.ResourceMemory, c.PlainMemory()},
		{corev1.ResourceEphemeralStorage, c.StorageBytes},
	}
	for _, own := range native {
		if own.Count > 0 {
			requests = append(requests, Request{own.Name, min(own.Count, MaxAmount)})
		}
	}
	requests = append(requests, c.HugePages...)
	requests = append(requests, c.Extended...)
	return append(requests, c.Other...)
}

// Charges returns the requests as the kubelet counts them, which differs only for a container that was resized.
func (c Container) Charges() []Request {
	requests := c.Requests()
	for _, charge := range c.Charged {
		requests = withAmount(requests, charge.Name, charge.Count)
	}
	return requests
}

// Requests returns what the pod takes of the Node's allocatable. That includes 1 of the resource "pods".
func (p *Pod) Requests() []Request {
	total := p.Peak(Container.Charges)
	for _, request := range p.PodLevel {
		total = withAmount(total, request.Name, request.Count)
	}
	for _, request := range p.Overhead {
		total = withAmount(total, request.Name, AmountOf(total, request.Name)+request.Count)
	}
	total = slices.DeleteFunc(total, func(request Request) bool { return slices.Contains(p.ServedByDRA, request.Name) })
	return withAmount(total, corev1.ResourcePods, 1)
}

// Peak returns the most that the pod needs at once. An init container runs beside the sidecars before it, and nothing else.
func (p *Pod) Peak(requestsOf func(Container) []Request) []Request {
	if len(p.Containers) == 1 {
		return requestsOf(p.Containers[0])
	}
	const usualKinds = 4
	lasting := make([]Request, 0, usualKinds)
	most := make([]Request, 0, usualKinds)
	for _, c := range p.Containers {
		for _, request := range requestsOf(c) {
			needed := min(AmountOf(lasting, request.Name)+min(request.Count, MaxAmount), MaxAmount)
			most = withAmount(most, request.Name, max(AmountOf(most, request.Name), needed))
			if c.Role != Init {
				lasting = withAmount(lasting, request.Name, needed)
			}
		}
	}
	return most
}
