package survey

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// disagreement says how the scheduler of scheduler-plugins would differ from the kubelet, or returns "".
func disagreement(object *nrt.Stored, kubelet *admission.Node, pod *node.Pod, outcome explain.Outcome) string {
	// Both check the Node's allocatable alike.
	if !kubelet.HasAllocatableFor(pod) {
		return ""
	}
	switch passes := passesFilter(object, pod); {
	case passes && outcome.Verdict == admission.Rejected:
		return "the scheduler would send the pod there, and the kubelet would reject it: " +
			whatSchedulerOverlooks(object, pod, outcome.Rejections[0])
	case !passes && outcome.Verdict == admission.Admitted:
		return "the kubelet would admit the pod, but the scheduler will not send it: " + whatSchedulerOvercounts(kubelet, pod)
	}
	return ""
}

func whatSchedulerOverlooks(object *nrt.Stored, pod *node.Pod, rejection explain.Rejection) string {
	switch {
	case rejection.Reason == admission.SMTAlignmentError:
		return "the scheduler knows nothing of " + node.FullPCPUsOnlyOption
	case object.Policy.Topology != node.SingleNUMANode:
		return "the scheduler checks zones only under single-numa-node"
	case slices.ContainsFunc(rejection.Rooms, func(room explain.Room) bool { return room.MemoryGroup != nil }):
		return "the scheduler knows nothing of memory that spans zones"
	case pod.HasRole(node.Sidecar):
		return "the scheduler does not add a sidecar's requests to the other containers'"
	case pod.HasRole(node.Init):
		return "the kubelet keeps later containers on the zone of an init container, and the scheduler does not"
	}
	return "the scheduler compares only the amounts on each zone"
}

func whatSchedulerOvercounts(kubelet *admission.Node, pod *node.Pod) string {
	switch {
	case !kubelet.PinsCPUs || !kubelet.PinsMemory || len(pod.PodLevel) > 0:
		return "the scheduler wants CPUs and memory on one zone even where the kubelet does not pin them"
	case slices.ContainsFunc(pod.Containers, func(c node.Container) bool { return c.MilliCPU%node.MilliPerCPU != 0 }):
		return "the scheduler counts a fraction of a CPU against a zone, though it comes from the shared pool"
	case len(pod.Overhead) > 0:
		return "the scheduler counts the pod's overhead against a zone"
	}
	return "the scheduler wants every requested resource listed, and free, on one zone"
}

// passesFilter is the plugin's filter. It takes each init container alone, then fits the others one after the other,
// each on the first zone that has room. Under the pod scope it takes the pod as one container.
func passesFilter(object *nrt.Stored, pod *node.Pod) bool {
	if object.Policy.Topology != node.SingleNUMANode {
		return true
	}
	f := filter{object: object, isGuaranteed: pod.Guaranteed, taken: map[node.ZoneDevice]int64{}}
	if object.Policy.Scope != node.PodScope {
		return !slices.ContainsFunc(pod.Containers, func(c node.Container) bool { return !f.place(c.Requests(), c.Role == node.App) })
	}
	// To the scheduler a sidecar is an init container like any other, and pod-level resources do not exist.
	seen := node.Pod{Containers: slices.Clone(pod.Containers), Overhead: pod.Overhead}
	for i, c := range seen.Containers {
		if c.Role == node.Sidecar {
			seen.Containers[i].Role = node.Init
		}
	}
	return f.place(seen.Requests(), false)
}

type filter struct {
	object       *nrt.Stored
	isGuaranteed bool
	taken        map[node.ZoneDevice]int64
}

func (f filter) place(requests []node.Request, staysTaken bool) bool {
	requests = slices.DeleteFunc(requests, func(request node.Request) bool {
		return request.Count == 0 || !isCPUOrMemory(request.Name) && !f.object.Offers(request.Name)
	})
	for _, zone := range f.object.Zones {
		if zone.ID == node.NoZone || slices.ContainsFunc(requests, func(request node.Request) bool { return !f.hasRoom(zone, request) }) {
			continue
		}
		for _, request := range requests {
			if staysTaken {
				f.taken[node.ZoneDevice{Zone: zone.ID, Resource: request.Name}] += request.Count
			}
		}
		return true
	}
	return len(requests) == 0
}

func (f filter) hasRoom(zone nrt.Zone, request node.Request) bool {
	listed := zone.Resource(request.Name)
	if listed.Name == corev1.ResourceCPU {
		listed.Available *= node.MilliPerCPU
	}
	free := listed.Available - f.taken[node.ZoneDevice{Zone: zone.ID, Resource: request.Name}]
	return listed.Name != "" && (free >= request.Count || !f.isGuaranteed && isCPUOrMemory(request.Name))
}

func isCPUOrMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || node.IsMemory(name)
}
