// Package admission tells whether a kubelet would admit a pod, and on which zones. It is pure: no clock, logger or client.
//
// It takes the kubelet's steps in the kubelet's order. The topology manager merges the hints of the device, CPU and
// memory managers into one set of zones. Those three then allocate, container by container. Last, the pod's requests
// must fit the Node's allocatable. The rules are those of kubelet 1.34, which `make oracle` compares them with.
package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Node is what a kubelet goes by when it admits a pod.
type Node struct {
	Policy node.Policy
	// Zones leaves out those that have nothing.
	Zones     ZoneSet
	Distances map[int]*PerZone
	// PinsCPUs and PinsMemory are false for a manager that is off.
	PinsCPUs, PinsMemory bool
	CPUs                 []CPU
	// Memory is what the zones may give of memory and of each size of hugepages.
	Memory map[corev1.ResourceName]*PerZone
	// MemoryGroups has the memory manager's own record of a zone's group, which can outlive the pod that set it.
	MemoryGroups map[int]ZoneSet
	Devices      []DevicePool
	// Allocatable is the Node's status.allocatable. It is empty if that is not known.
	Allocatable []node.Request
	Tenants     []Tenant
}

// CPU is one logical CPU. Core is the lowest id among its siblings.
type CPU struct {
	ID, Core, Socket, Zone int
	Reserved, Leaked       bool
}

// DevicePool is the devices of one resource that are on the same zones, or on none. The kubelet treats them alike.
type DevicePool struct {
	Resource corev1.ResourceName
	Zones    ZoneSet
	// Total includes the unhealthy devices that are known.
	Total, Healthy int64
}

// Tenant is a live pod on the node.
type Tenant struct {
	// Name is empty where it is not known who holds these resources.
	Name node.PodName
	// Requests is what the pod takes of the Node's allocatable.
	Requests []node.Request
	// CPUs has indexes into Node.CPUs. Devices counts the healthy devices held, by index into Node.Devices.
	CPUs    []int
	Memory  []node.MemoryBlock
	Devices map[int]int64
}

// coreSize is the number that a request of whole CPUs must be a multiple of.
func (n *Node) coreSize() int64 {
	if !n.PinsCPUs || !n.Policy.FullPCPUsOnly() || len(n.CPUs) == 0 {
		return 1
	}
	cores := map[int]bool{}
	for _, cpu := range n.CPUs {
		cores[cpu.Core] = true
	}
	return int64(len(n.CPUs) / len(cores))
}

// devicesOf returns the zones of a resource's devices, and whether a device plugin serves the resource at all.
func (n *Node) devicesOf(name corev1.ResourceName) (zones ZoneSet, isServed bool) {
	for _, pool := range n.Devices {
		if pool.Resource == name {
			zones, isServed = zones|pool.Zones, true
		}
	}
	return zones, isServed
}
