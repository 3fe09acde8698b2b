package admission

import (
	"fmt"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Caveats returns what could make the kubelet's answer differ from that of Admit.
func (n *Node) Caveats(pod *node.Pod) (caveats []string) {
	if len(n.Allocatable) == 0 {
		caveats = append(caveats, "The Node's allocatable is not known, so OutOfcpu, OutOfmemory and the like cannot be ruled out.")
	}
	if len(pod.ForManagersOf(n.Version).PodLevel) > 0 {
		caveats = append(caveats, "The pod has pod-level resources, so the kubelet pins no CPU or memory for it, "+
			"unless its feature gate PodLevelResourceManagers is on.")
	}
	for _, request := range only(pod.Requests(), node.IsExtended) {
		offered, isListed := node.LookUp(n.Allocatable, request.Name)
		add := func(format string) { caveats = append(caveats, fmt.Sprintf(format, request.Name)) }
		switch {
		case n.hasPlugin(request.Name) || offered > 0 || request.Count == 0:
		case n.isServedByDRA(request.Name):
			add("A DRA driver serves %s here. The scheduler allocates such devices, and the topology manager does not align them.")
		case isListed:
			add("No device of %s is healthy. While the kubelet remembers a plugin for it, it rejects the pod with " +
				string(TopologyAffinityError) + " or " + string(UnexpectedAdmissionError) + ".")
		default:
			add("No device plugin here serves %s. The kubelet passes over a resource that its Node lacks, but the scheduler does not.")
		}
	}
	return caveats
}
