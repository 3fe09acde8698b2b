package kubeletconfig

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// asWritten keeps the files as the kubelet would load them, mistakes included, for preflight to judge.
func asWritten(main, dropIns volume.Config) *node.KubeletConfig {
	written := &node.KubeletConfig{DropInDir: dropIns.Path}
	for _, file := range main.Files {
		written.Main = new(startup.ParseMain(file.Path, file.Content))
	}
	for _, file := range dropIns.Files {
		written.DropIns = append(written.DropIns, startup.ParseDropIn(file.Path, file.Content))
	}
	return written
}

// flagKeys has the key of the configuration that each flag overrides, and how to get its value from the flag's occurrences.
var flagKeys = map[string]struct {
	key   string
	value func(occurrences []string) json.RawMessage
}{
	volume.TopologyPolicyFlag:  {"topologyManagerPolicy", lastString},
	volume.TopologyScopeFlag:   {"topologyManagerScope", lastString},
	volume.TopologyOptionsFlag: {topologyOptionsKey, pairsAround("=")},
	volume.CPUPolicyFlag:       {"cpuManagerPolicy", lastString},
	volume.CPUOptionsFlag:      {cpuOptionsKey, pairsAround("=")},
	volume.MemoryPolicyFlag:    {"memoryManagerPolicy", lastString},
	volume.ReservedCPUsFlag:    {"reservedSystemCPUs", lastString},
	volume.ReservedMemoryFlag:  {"reservedMemory", memoryReservations},
	volume.KubeReservedFlag:    {"kubeReserved", pairsAround("=")},
	volume.SystemReservedFlag:  {"systemReserved", pairsAround("=")},
	volume.KubeCgroupFlag:      {"kubeReservedCgroup", lastString},
	volume.SystemCgroupFlag:    {"systemReservedCgroup", lastString},
	volume.EvictionHardFlag:    {"evictionHard", pairsAround("<")},
	volume.FeatureGatesFlag:    {"featureGates", featureGates},
	volume.MaxPodsFlag:         {"maxPods", lastNumber},
	volume.PodsPerCoreFlag:     {"podsPerCore", lastNumber},
}

// flagsAsKeys converts the flags of a running kubelet. It has accepted them, so their values parse.
func flagsAsKeys(flags []volume.Flag) map[string]json.RawMessage {
	keys := map[string]json.RawMessage{}
	for name, meaning := range flagKeys {
		if occurrences := valuesOf(flags, name); len(occurrences) > 0 {
			keys[meaning.key] = meaning.value(occurrences)
		}
	}
	return keys
}

func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // Strings, numbers and maps of them always encode.
	return encoded
}

func lastString(occurrences []string) json.RawMessage { return encode(occurrences[len(occurrences)-1]) }

func lastNumber(occurrences []string) json.RawMessage {
	number, _ := strconv.ParseInt(occurrences[len(occurrences)-1], 0, 32)
	return encode(number)
}

func pairsAround(separator string) func([]string) json.RawMessage {
	return func(occurrences []string) json.RawMessage { return encode(pairs(occurrences, separator)) }
}

func featureGates(occurrences []string) json.RawMessage {
	gates := map[string]bool{}
	for name, value := range pairs(occurrences, "=") {
		gates[name], _ = strconv.ParseBool(value)
	}
	return encode(gates)
}

// memoryReservations reads values such as "0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=1Gi".
func memoryReservations(occurrences []string) json.RawMessage {
	type reservation struct {
		Limits map[string]string `json:"limits"`
		Zone   int               `json:"numaNode"`
	}
	var all []reservation
	for entry := range strings.SplitSeq(strings.Join(occurrences, ";"), ";") {
		id, limits, _ := strings.Cut(entry, ":")
		if zone, err := strconv.Atoi(strings.TrimSpace(id)); err == nil {
			all = append(all, reservation{pairs([]string{limits}, "="), zone})
		}
	}
	return encode(all)
}
