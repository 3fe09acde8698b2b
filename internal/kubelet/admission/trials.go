package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// This file is what a caller needs to search for a pod or a node that would do, as the package advice does.

// Trials asks many questions within the limit of work that one admission has, so that a search ends quickly on any machine.
type Trials struct{ search *search }

// NewTrials returns trials with all of their work left.
func NewTrials() Trials { return Trials{newVerdictSearch()} }

// Admits tells whether the node is sure to admit the pod. It is always false once the trials are exhausted.
func (t Trials) Admits(n *Node, pod *node.Pod) bool {
	verdict, _ := t.search.follow(n, pod, func(*attempt, *Rejection) {})
	return verdict == Admitted
}

// AreExhausted tells whether the limit of work was reached, so that some "no" may have been wrong.
func (t Trials) AreExhausted() bool { return t.search.isExhausted() }

// Zones returns the zones that have CPUs, memory or devices.
func (n *Node) Zones() node.ZoneSet { return n.zones }

// Available returns what the assigned pods leave of each zone. The caller must not modify it.
func (n *Node) Available() *node.FreeResources { return n.available }

// AvailableOn returns how much of a resource is free on some zones, in the unit of a request.
func (n *Node) AvailableOn(zones node.ZoneSet, name corev1.ResourceName) int64 {
	all := supply{Node: n, free: n.available, reusableDevices: make([]int64, len(n.Devices))}
	return all.freeOn(zones, name)
}

// Unrequested returns what the assigned pods' requests leave of the Node's allocatable, and whether the Node lists the name.
func (n *Node) Unrequested(name corev1.ResourceName) (amount int64, isListed bool) {
	return node.LookUp(n.unrequested, name)
}

// CPUStep returns the number that a request of whole CPUs must be a multiple of. It is 1 without full-pcpus-only.
func (n *Node) CPUStep() int64 { return n.cpuStep }

// AllocatedOnZones returns those of a container's requests that the managers serve from zones.
// It leaves out devices whose plugin reports no topology.
func (n *Node) AllocatedOnZones(pod *node.Pod, c node.Container) []node.Request {
	return only(n.pinned(pod, c), n.hasZones)
}
