package admission

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// modelledOptions are the managers' options that are followed here, or that have no bearing on admission.
var modelledOptions = []string{node.FullPCPUsOnlyOption, "strict-cpu-reservation", preferClosestOption, node.MaxZonesOption}

// Caveats returns what could make the kubelet's answer differ from that of Admit.
func (n *Node) Caveats(pod *node.Pod) (caveats []string) {
	for _, options := range []map[string]string{n.Policy.CPUOptions, n.Policy.TopologyOptions} {
		for _, option := range slices.Sorted(maps.Keys(options)) {
			if isOn, err := strconv.ParseBool(options[option]); (isOn || err != nil) && !slices.Contains(modelledOptions, option) {
				caveats = append(caveats, fmt.Sprintf("The kubelet's option %s is not taken into account. It can change the CPUs or zones, and with them the verdict.", option))
			}
		}
	}
	if len(n.Allocatable) == 0 {
		caveats = append(caveats, "The Node's allocatable is not known, so OutOfcpu, OutOfmemory and the like cannot be ruled out.")
	}
	if len(pod.PodLevel) > 0 {
		caveats = append(caveats, "The pod has pod-level resources, so the kubelet pins no CPU or memory for it, unless its feature gate PodLevelResourceManagers is on.")
	}
	for _, request := range only(pod.Requests(), node.IsExtended) {
		offered, isListed := node.LookUp(n.Allocatable, request.Name)
		switch {
		case n.hasPlugin(request.Name) || offered > 0 || request.Count == 0:
		case isListed:
			caveats = append(caveats, fmt.Sprintf("No device of %s is healthy. While the kubelet remembers its plugin, the reason is %s or %s instead.", request.Name, TopologyAffinityError, UnexpectedAdmissionError))
		default:
			caveats = append(caveats, fmt.Sprintf("No device plugin here serves %s. The kubelet passes over a resource that its Node lacks, but the scheduler does not.", request.Name))
		}
	}
	return caveats
}
