package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// attempt is one course of an admission.
type attempt struct {
	*search
	*vacancy
	pod    *node.Pod
	policy node.TopologyPolicy
	scope  node.Scope
	// chanceZones has, for each device resource, the zones that a choice which was not followed could have fallen on.
	chanceZones map[corev1.ResourceName]ZoneSet
}

func (a *attempt) admit() ([]Placement, *Rejection) {
	a.policy, a.scope = a.node.Policy.Topology, a.node.Policy.Scope
	if a.policy == "" {
		a.policy = oneOf(a.search, "the kubelet's topology policy, which is not known", node.SingleNUMANode, node.Restricted, node.BestEffort, node.TopologyNone)
	}
	if a.scope == "" {
		a.scope = oneOf(a.search, "the kubelet's topology scope, which is not known", node.ContainerScope, node.PodScope)
	}
	var affinity affinity
	var rejection *Rejection
	if a.scope == node.PodScope {
		if affinity, rejection = a.align(a.podRequests()); rejection != nil {
			return nil, rejection
		}
	}
	placements := make([]Placement, len(a.pod.Containers))
	for i, c := range a.pod.Containers {
		wanted := a.node.pinned(a.pod, c)
		if a.scope == node.ContainerScope {
			affinity, rejection = a.align(wanted)
		}
		if rejection == nil {
			placements[i], rejection = a.allocate(i, wanted, affinity)
		}
		if rejection != nil {
			rejection.Container = c.Name
			return nil, rejection
		}
	}
	return placements, a.checkAllocatable()
}

// podRequests returns what the topology manager aligns under the pod scope.
func (a *attempt) podRequests() []node.Request {
	wanted := inOrder(peak(a.pod, func(c node.Container) []node.Request { return a.node.pinned(a.pod, c) }))
	isNotAnApps := func(request node.Request) bool {
		return node.IsMemory(request.Name) && !slices.ContainsFunc(a.pod.Containers, func(c node.Container) bool {
			_, isRequested := lookUp(ContainerRequests(c), request.Name)
			return c.Role == node.App && isRequested
		})
	}
	const version = "the kubelet's version: 1.34 does not align hugepages that only init containers or sidecars request, and later ones do"
	if slices.ContainsFunc(wanted, isNotAnApps) && oneOf(a.search, version, true, false) {
		return slices.DeleteFunc(wanted, isNotAnApps)
	}
	return wanted
}

// allocate lets each manager serve one container.
func (a *attempt) allocate(container int, wanted []node.Request, affinity affinity) (Placement, *Rejection) {
	c := a.pod.Containers[container]
	placement := Placement{Container: c.Name}
	for _, request := range only(wanted, node.IsExtended) {
		if rejection := a.allocateDevices(container, request, affinity.zones, &placement); rejection != nil {
			return placement, rejection
		}
	}
	if cpus := AmountOf(wanted, corev1.ResourceCPU) / MilliPerCPU; cpus > 0 {
		if rejection := a.allocateCPUs(c.Role, cpus, affinity.zones, &placement); rejection != nil {
			return placement, rejection
		}
	}
	if memory := only(wanted, node.IsMemory); len(memory) > 0 {
		return placement, a.allocateMemory(c.Role, memory, affinity, &placement)
	}
	return placement, nil
}

func (a *attempt) reject(reason Reason, detail string, wanted ...node.Request) *Rejection {
	return &Rejection{Reason: reason, Detail: detail, Wanted: wanted, Rooms: a.rooms(wanted)}
}

// rejectOnNode is reject for a shortage that no choice of zones would mend.
func rejectOnNode(reason Reason, detail string, wanted node.Request, free int64) *Rejection {
	room := Room{Zone: node.NoZone, Free: []node.Request{{Name: wanted.Name, Count: max(0, free)}}}
	return &Rejection{Reason: reason, Detail: detail, Wanted: []node.Request{wanted}, Rooms: []Room{room}}
}

// checkAllocatable is the last step. It counts every pod's requests, pinned or not.
func (a *attempt) checkAllocatable() *Rejection {
	short := a.shortOfAllocatable(a.pod)
	if len(short) == 0 {
		return nil
	}
	reported := a.firstReported(short)
	return rejectOnNode(OutOf(reported.Name), "the other pods' requests leave too little of the Node's allocatable", reported, AmountOf(a.unrequested, reported.Name))
}

func (v *vacancy) shortOfAllocatable(pod *node.Pod) []node.Request {
	if len(v.unrequested) == 0 {
		return nil
	}
	return slices.DeleteFunc(Requests(pod), func(request node.Request) bool {
		free, isOffered := lookUp(v.unrequested, request.Name)
		// The kubelet takes an extended resource that its Node lacks for one of the cluster's.
		return request.Count <= max(0, free) || !isOffered && node.IsExtended(request.Name)
	})
}

// HasAllocatableFor tells whether the other pods' requests leave room for the pod's, whatever the zones.
func (n *Node) HasAllocatableFor(pod *node.Pod) bool {
	return len(n.vacancy(nil).shortOfAllocatable(pod)) == 0
}

// firstReported returns the shortage that the kubelet names.
func (a *attempt) firstReported(short []node.Request) node.Request {
	for _, name := range []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if count, isShort := lookUp(short, name); isShort {
			return node.Request{Name: name, Count: count}
		}
	}
	return oneOf(a.search, "chance: the kubelet names any one of the resources that are short", short...)
}
