package kubeletconfig

import (
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
)

const flagsSource = "the kubelet's flags"

var optionsKeyOfFlag = map[string]string{volume.TopologyOptionsFlag: topologyOptionsKey, volume.CPUOptionsFlag: cpuOptionsKey}

// applyFlags lays the kubelet's flags over its files, and tells whether any of them set something.
func (m *merged) applyFlags(flags []volume.Flag) bool {
	applied := map[string]bool{}
	for _, flag := range flags {
		for _, field := range policyFields(new(node.Policy)) {
			if flag.Name == field.flag {
				m.values[field.key], applied[flag.Name] = origin{flag.Value, flagsSource}, true
			}
		}
		key, isOptions := optionsKeyOfFlag[flag.Name]
		if !isOptions {
			continue
		}
		// The first use of such a flag drops the options from the files, and a repeated one adds to it.
		if !applied[flag.Name] {
			clear(m.options[key])
			applied[flag.Name] = true
		}
		for pair := range strings.SplitSeq(flag.Value, ",") {
			if name, value, isPair := strings.Cut(pair, "="); isPair {
				m.options[key][strings.TrimSpace(name)] = strings.TrimSpace(value)
			}
		}
	}
	return len(applied) > 0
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
