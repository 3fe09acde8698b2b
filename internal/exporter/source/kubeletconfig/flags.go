package kubeletconfig

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const flagsSource = "the kubelet's flags"

// withFlags lays the kubelet's flags over its files.
func withFlags(files node.Policy, flags []volume.Flag) node.Policy {
	p := files
	p.Topology = cmp.Or(node.TopologyPolicy(lastValue(flags, volume.TopologyPolicyFlag)), p.Topology)
	p.Scope = cmp.Or(node.Scope(lastValue(flags, volume.TopologyScopeFlag)), p.Scope)
	p.CPU = cmp.Or(node.CPUPolicy(lastValue(flags, volume.CPUPolicyFlag)), p.CPU)
	p.Memory = cmp.Or(node.MemoryPolicy(lastValue(flags, volume.MemoryPolicyFlag)), p.Memory)
	p.TopologyOptions = withOptionsFlag(p.TopologyOptions, flags, volume.TopologyOptionsFlag)
	p.CPUOptions = withOptionsFlag(p.CPUOptions, flags, volume.CPUOptionsFlag)
	if p.Source == "" || !reflect.DeepEqual(p, files) {
		p.Source = strings.TrimPrefix(p.Source+", "+flagsSource, ", ")
	}
	return p
}

// withOptionsFlag drops the options from the files if the flag is given. A repeated flag adds to the earlier ones.
func withOptionsFlag(fromFiles map[string]string, flags []volume.Flag, name string) map[string]string {
	if !slices.ContainsFunc(flags, func(flag volume.Flag) bool { return flag.Name == name }) {
		return fromFiles
	}
	options := map[string]string{}
	for _, flag := range flags {
		for pair := range strings.SplitSeq(flag.Value, ",") {
			if option, value, isPair := strings.Cut(pair, "="); isPair && flag.Name == name {
				options[strings.TrimSpace(option)] = strings.TrimSpace(value)
			}
		}
	}
	return options
}

// lastValue returns the value that counts for a flag, or "" if it is not given.
func lastValue(flags []volume.Flag, name string) (value string) {
	for _, flag := range flags {
		if flag.Name == name {
			value = flag.Value
		}
	}
	return value
}
