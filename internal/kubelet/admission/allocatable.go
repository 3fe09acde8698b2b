package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// checkAllocatable is the last step of an admission. It counts every pod's requests, pinned or not.
func (a *attempt) checkAllocatable() *Rejection {
	short := slices.DeleteFunc(a.shortOfAllocatable(a.pod), a.isLeftToDRA)
	if len(short) == 0 {
		return nil
	}
	reported := a.firstReported(short)
	const detail = "the other pods' requests leave too little of the Node's allocatable"
	return rejectOnNode(OutOf(reported.Name), detail, reported, node.AmountOf(a.unrequested, reported.Name))
}

// isLeftToDRA tells whether the kubelet passes a request that its Node lists at zero, since a DRA driver serves the name.
func (a *attempt) isLeftToDRA(request node.Request) bool {
	if !a.mayBeLeftToDRA(request.Name) {
		return false
	}
	if a.newest >= passesNamesOfDRA.since && a.isServedByDRA(request.Name) {
		return true
	}
	return a.has(passesNamesOfDRA) && oneOf(a.search, "whether a DRA driver serves "+string(request.Name)+" on this node", false, true)
}

// isServedByDRA tells whether a pod on the node got a resource from DRA.
func (n *Node) isServedByDRA(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.AssignedPods, func(assigned node.AssignedPod) bool {
		return assigned.Pod != nil && slices.Contains(assigned.Pod.ServedByDRA, name)
	})
}

func (n *Node) mayBeLeftToDRA(name corev1.ResourceName) bool {
	return node.IsExtended(name) && node.AmountOf(n.Allocatable, name) == 0 && !n.hasPlugin(name)
}

func (n *Node) shortOfAllocatable(pod *node.Pod) []node.Request {
	if len(n.unrequested) == 0 {
		return nil
	}
	return slices.DeleteFunc(pod.Requests(), func(request node.Request) bool {
		free, isOffered := node.LookUp(n.unrequested, request.Name)
		// The kubelet ignores an extended resource that its Node does not list, since it may be one of the cluster as a
		// whole.
		isClusters := !isOffered && node.IsExtended(request.Name)
		// The Node lags behind a plugin that has just registered. The kubelet then goes by the devices that it has allocated.
		isLagging := n.hasPlugin(request.Name) && node.AmountOf(n.Allocatable, request.Name) == 0
		return request.Count <= max(0, free) || isClusters || isLagging
	})
}

// Lacks returns how much of each request is more than the other pods' requests leave, whatever the zones.
func (n *Node) Lacks(pod *node.Pod) []node.Request {
	short := slices.DeleteFunc(n.shortOfAllocatable(pod), func(request node.Request) bool { return n.mayBeLeftToDRA(request.Name) })
	for i, request := range short {
		short[i].Count -= max(0, node.AmountOf(n.unrequested, request.Name))
	}
	return short
}

// HasAllocatableFor tells whether the other pods' requests leave room for the pod's, whatever the zones.
// coming has pods that are not on the node yet, and are to be counted too.
func (n *Node) HasAllocatableFor(pod *node.Pod, coming ...*node.Pod) bool {
	after := *n
	for _, other := range coming {
		after.unrequested = less(after.unrequested, other.Requests())
	}
	return len(after.Lacks(pod)) == 0
}

// firstReported returns the shortage that the kubelet puts into the pod's status, which has room for only one.
func (a *attempt) firstReported(short []node.Request) node.Request {
	order := []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range order {
		if count, isShort := node.LookUp(short, name); isShort {
			return node.Request{Name: name, Count: count}
		}
	}
	return oneOf(a.search, "chance: the kubelet names any one of the resources that are short", short...)
}
