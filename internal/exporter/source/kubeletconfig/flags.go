package kubeletconfig

import (
	"cmp"
	"reflect"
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

// withOptionsFlag drops the options from the files if the flag is given.
func withOptionsFlag(fromFiles map[string]string, flags []volume.Flag, name string) map[string]string {
	if occurrences := valuesOf(flags, name); len(occurrences) > 0 {
		return pairs(occurrences, "=")
	}
	return fromFiles
}

// pairs reads a flag whose value is a list such as "a=1,b=2". Each occurrence of the flag adds to the earlier ones.
func pairs(occurrences []string, separator string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(strings.Join(occurrences, ","), ",") {
		if key, value, isPair := strings.Cut(pair, separator); isPair {
			all[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return all
}

// valuesOf returns the value of each occurrence of a flag.
func valuesOf(flags []volume.Flag, name string) (values []string) {
	for _, flag := range flags {
		if flag.Name == name {
			values = append(values, flag.Value)
		}
	}
	return values
}

// lastValue returns the value that counts for a flag, or "" if it is not given.
func lastValue(flags []volume.Flag, name string) string {
	if values := valuesOf(flags, name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
