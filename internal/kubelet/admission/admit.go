package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// attempt is one way in which an admission can go. There are several where something is unknown or left to chance.
type attempt struct {
	*search
	supply
	pod    *node.Pod
	policy node.TopologyPolicy
	scope  node.Scope
	// oldest and newest bound the kubelet's version. If that is not known, each rule that depends on it narrows them.
	oldest, newest node.KubeletVersion
	// chanceZones has, for each device resource, the zones that its devices may be on because the choice among them was
	// left open.
	chanceZones map[corev1.ResourceName]node.ZoneSet

	// placements has an entry for each container that has been served, and blocks has the memory that they took.
	placements   []Placement
	blocks       []node.MemoryShare
	isMisaligned bool
	// requiresAlignment is set only for a new pod, since a kubelet that restarts keeps a running one, aligned or not.
	// misalignment is then set at the first container that best-effort could not align.
	requiresAlignment bool
	misalignment      *Rejection
}

// begin starts the next attempt.
func (s *search) begin(n *Node, pod *node.Pod) *attempt {
	s.next = 0
	a := &attempt{search: s, supply: n.supply(), pod: pod, oldest: oldestKubelet, newest: newestKubelet}
	if n.Version > 0 {
		a.oldest = n.Version
		a.newest = n.Version
	}
	return a
}

func (a *attempt) admit() *Rejection {
	if rejection := a.checkAnnotation(); rejection != nil {
		return rejection
	}
	a.requiresAlignment = a.pod.RequiresAlignment
	a.choosePolicy()
	if rejection := a.serveContainers(a.align, a.place); rejection != nil {
		return rejection
	}
	if rejection := a.checkOS(); rejection != nil {
		return rejection
	}
	if rejection := a.checkAllocatable(); rejection != nil {
		return rejection
	}
	return a.checkRequiredAlignment()
}

func (a *attempt) place(container int, wanted []node.Request, chosen affinity) *Rejection {
	a.placements = append(a.placements, Placement{Container: a.pod.Containers[container].Name})
	return a.allocate(container, wanted, chosen, &a.placements[container])
}

// serveContainers follows the topology manager's order, for a new pod and a running one alike. It chooses zones once for
// the pod or once for each container, depending on the scope, and then has the managers allocate to each container in
// turn.
func (a *attempt) serveContainers(
	align func(wanted []node.Request, containers []node.Container) (affinity, *Rejection),
	allocate func(container int, wanted []node.Request, chosen affinity) *Rejection,
) *Rejection {
	var chosen affinity
	var rejection *Rejection
	managed := a.managedPod()
	if a.scope == node.PodScope {
		chosen, rejection = align(a.podRequests(), a.pod.Containers)
		if rejection != nil {
			return rejection
		}
	}
	for i, c := range a.pod.Containers {
		wanted := a.pinned(managed, c)
		if a.scope == node.ContainerScope {
			chosen, rejection = align(wanted, a.pod.Containers[i:i+1])
			if a.misalignment != nil && a.misalignment.Container == "" {
				a.misalignment.Container = c.Name
			}
		}
		if rejection == nil {
			rejection = allocate(i, wanted, chosen)
		}
		if rejection != nil {
			rejection.Container = c.Name
			return rejection
		}
	}
	return nil
}

func (a *attempt) choosePolicy() {
	a.policy = a.Policy.Topology
	if a.policy == "" {
		a.policy = oneOf(a.search, "the kubelet's topology policy, which is not known",
			node.SingleNUMANode, node.Restricted, node.BestEffort, node.TopologyNone)
	}
	a.scope = a.Policy.Scope
	if a.scope == "" {
		a.scope = oneOf(a.search, "the kubelet's topology scope, which is not known", node.ContainerScope, node.PodScope)
	}
}

// managedPod returns the pod as the CPU and memory managers see it on this attempt.
func (a *attempt) managedPod() *node.Pod {
	if len(a.pod.PodLevel) == 0 || !a.pod.Guaranteed || a.has(skipsPodLevel) {
		return a.pod
	}
	return a.pod.ForManagersOf(a.newest)
}

// podRequests returns what the topology manager aligns under the pod scope.
func (a *attempt) podRequests() []node.Request {
	wanted := a.AllocatedAtOnce(a.managedPod())
	isNotAnApps := func(request node.Request) bool {
		return node.IsMemory(request.Name) && !slices.ContainsFunc(a.pod.Containers, func(c node.Container) bool {
			_, isRequested := node.LookUp(c.Requests(), request.Name)
			return c.Role == node.App && isRequested
		})
	}
	if slices.ContainsFunc(wanted, isNotAnApps) && !a.has(alignsAllHugePages) {
		return slices.DeleteFunc(wanted, isNotAnApps)
	}
	return wanted
}

// allocate lets each manager serve one container.
func (a *attempt) allocate(container int, wanted []node.Request, chosen affinity, placement *Placement) *Rejection {
	for _, request := range wanted {
		if !node.IsExtended(request.Name) || request.Count <= 0 {
			continue
		}
		if rejection := a.allocateDevices(container, request, chosen.zones, placement); rejection != nil {
			return rejection
		}
	}
	if cpus := node.AmountOf(wanted, corev1.ResourceCPU); cpus > 0 {
		request := node.Request{Name: corev1.ResourceCPU, Count: cpus}
		if rejection := a.allocateCPUs(container, request, chosen.zones, placement); rejection != nil {
			return rejection
		}
	}
	if memory := memoryAmong(wanted); len(memory) > 0 {
		return a.allocateMemory(container, memory, chosen, placement)
	}
	return nil
}

func (a *attempt) isInit(container int) bool { return a.pod.Containers[container].Role == node.Init }

// isWantedAfter tells whether a later container has a resource pinned.
func (a *attempt) isWantedAfter(container int, name corev1.ResourceName) bool {
	return slices.ContainsFunc(a.pod.Containers[container+1:], func(c node.Container) bool {
		_, isWanted := node.LookUp(a.Pinned(a.managedPod(), c), name)
		return isWanted
	})
}

// reject returns a rejection for want of room on the zones. It explains it only if more than the verdict is wanted.
func (a *attempt) reject(reason Reason, wanted []node.Request, explain func() string) *Rejection {
	if a.isVerdictOnly {
		return &Rejection{Reason: reason}
	}
	wanted = only(wanted, a.hasZones)
	return &Rejection{Reason: reason, Detail: explain(), Wanted: wanted, Rooms: a.rooms(wanted)}
}

// rejectOnNode is reject for a shortage that no choice of zones would mend.
func rejectOnNode(reason Reason, detail string, wanted node.Request, free int64) *Rejection {
	room := Room{Zone: node.NoZone, Free: []node.Request{{Name: wanted.Name, Count: max(0, free)}}}
	return &Rejection{Reason: reason, Detail: detail, Wanted: []node.Request{wanted}, Rooms: []Room{room}}
}
