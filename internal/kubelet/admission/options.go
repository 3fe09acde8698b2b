package admission

import (
	"maps"
	"slices"
	"strconv"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// options has the policy options of the CPU and topology managers, so that an admission need not look them up.
type options struct {
	wholeCores, acrossZones, acrossCores, bySocket, byCache, prefersClosest bool
	// unknownForCPUs and unknownForZones describe the options of the CPU and topology managers that are not modelled.
	unknownForCPUs, unknownForZones []string
}

func optionsOf(policy node.Policy) options {
	return options{
		wholeCores:     policy.FullPCPUsOnly(),
		acrossZones:    policy.HasCPUOption(node.AcrossZonesOption),
		acrossCores:    policy.HasCPUOption(node.AcrossCoresOption),
		bySocket:       policy.HasCPUOption(node.AlignBySocketOption),
		byCache:        policy.HasCPUOption(node.AlignByCacheOption),
		prefersClosest: policy.HasTopologyOption(node.PreferClosestOption),
		// strict-cpu-reservation only keeps the pods of the shared pool off the reserved CPUs.
		unknownForCPUs: unknownAmong(policy.CPUOptions, node.FullPCPUsOnlyOption, node.AcrossZonesOption, node.AcrossCoresOption,
			node.AlignBySocketOption, node.AlignByCacheOption, node.StrictReservationOption),
		unknownForZones: unknownAmong(policy.TopologyOptions, node.PreferClosestOption, node.MaxZonesOption),
	}
}

func unknownAmong(values map[string]string, known ...string) (unknown []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		isOn, err := strconv.ParseBool(values[name])
		if (isOn || err != nil) && !slices.Contains(known, name) {
			unknown = append(unknown, "the kubelet's option "+name+", which this release does not know")
		}
	}
	return unknown
}
