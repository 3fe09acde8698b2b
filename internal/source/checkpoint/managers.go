package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// maxAssignedCPUs bounds what all entries together expand to. Init containers' entries overlap their apps'.
const maxAssignedCPUs = 4 * (cpulist.MaxID + 1)

var errTooManyCPUs = fmt.Errorf("entries name more than the limit of %d CPUs", maxAssignedCPUs)

// managerState is the layout that the CPU and memory managers share.
type managerState[PodEntry any] struct {
	PolicyName string                        `json:"policyName"`
	Entries    map[types.UID]json.RawMessage `json:"entries"`
	PodEntries map[types.UID]PodEntry        `json:"podEntries"`

	DefaultCPUSet string `json:"defaultCpuSet"`
	MachineState  map[int]struct {
		Cells     []int                                        `json:"cells"`
		MemoryMap map[corev1.ResourceName]struct{ Free int64 } `json:"memoryMap"`
	} `json:"machineState"`

	// Data is the same layout again, as a string. Kubelet 1.37 writes it, and keeps the outer keys only for a rollback.
	Data string `json:"data"`
}

func decodeManagerState[PodEntry any](data []byte) (state managerState[PodEntry], err error) {
	if err = json.Unmarshal(data, &state); err == nil && state.Data != "" {
		data, state = []byte(state.Data), managerState[PodEntry]{}
		err = json.Unmarshal(data, &state)
	}
	if err == nil && state.PolicyName == "" {
		err = errUnknownFormat
	}
	return state, err
}

// parseEntries converts what a manager has assigned to each container. earlier may be nil.
func parseEntries[Entry any](texts map[types.UID]json.RawMessage, earlier *content, convert func(Entry) (node.Resources, error)) (*content, error) {
	parsed := &content{texts: texts, entries: make(map[types.UID][]node.ContainerResources, len(texts)), podLevel: map[types.UID]node.Resources{}}
	for pod, text := range texts {
		if earlier != nil && bytes.Equal(text, earlier.texts[pod]) {
			parsed.entries[pod] = earlier.entries[pod]
			continue
		}
		var containers map[string]Entry
		if err := json.Unmarshal(text, &containers); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(containers)) {
			held, err := convert(containers[name])
			if err != nil {
				return nil, err
			}
			parsed.entries[pod] = append(parsed.entries[pod], node.ContainerResources{Name: name, Resources: held})
		}
	}
	return parsed, nil
}

// parseCPUState parses cpu_manager_state.
func parseCPUState(data []byte, earlier *content) (*content, error) {
	state, err := decodeManagerState[struct{ CPUSet string }](data)
	if err != nil {
		return nil, err
	}
	expanded := 0
	convert := func(list string) (node.Resources, error) {
		cpus, err := cpulist.Parse(list)
		if expanded += len(cpus); expanded > maxAssignedCPUs {
			err = errTooManyCPUs
		}
		return node.Resources{CPUs: cpus}, err
	}
	parsed, err := parseEntries(state.Entries, earlier, convert)
	if err != nil {
		return nil, err
	}
	known, err := cpulist.Parse(state.DefaultCPUSet)
	if err != nil {
		return nil, err
	}
	for pod, entry := range state.PodEntries {
		if parsed.podLevel[pod], err = convert(entry.CPUSet); err != nil {
			return nil, err
		}
		known = append(known, parsed.podLevel[pod].CPUs...)
	}
	for _, containers := range parsed.entries {
		for _, container := range containers {
			known = append(known, container.CPUs...)
		}
	}
	if len(known) > maxAssignedCPUs {
		return nil, errTooManyCPUs
	}
	// The set is empty under the policy none, and before the static policy has started.
	if parsed.policy = state.PolicyName; state.DefaultCPUSet != "" {
		slices.Sort(known)
		parsed.unleakedCPUs = slices.Compact(known)
	}
	return parsed, nil
}

type memoryBlock struct {
	Zones    []int               `json:"numaAffinity"`
	Resource corev1.ResourceName `json:"type"`
	Bytes    int64               `json:"size"`
}

func memoryOf(blocks []memoryBlock) (held node.Resources) {
	for _, block := range blocks {
		// An init container whose memory has gone to the app keeps a block of size zero.
		if block.Bytes > 0 {
			held.Memory = append(held.Memory, node.MemoryBlock{Resource: block.Resource, Bytes: block.Bytes, Zones: block.Zones})
		}
	}
	held.Sort()
	return held
}

// parseMemoryState parses memory_manager_state.
func parseMemoryState(data []byte, earlier *content) (*content, error) {
	state, err := decodeManagerState[struct{ MemoryBlocks []memoryBlock }](data)
	if err != nil {
		return nil, err
	}
	parsed, err := parseEntries(state.Entries, earlier, func(blocks []memoryBlock) (node.Resources, error) { return memoryOf(blocks), nil })
	if err != nil {
		return nil, err
	}
	parsed.policy = state.PolicyName
	for pod, entry := range state.PodEntries {
		parsed.podLevel[pod] = memoryOf(entry.MemoryBlocks)
	}
	for _, id := range slices.Sorted(maps.Keys(state.MachineState)) {
		zone := node.MemoryZone{Zone: id, Group: state.MachineState[id].Cells}
		for name, amounts := range state.MachineState[id].MemoryMap {
			zone.Free = append(zone.Free, node.Request{Name: name, Count: amounts.Free})
		}
		slices.SortFunc(zone.Free, func(a, b node.Request) int { return cmp.Compare(a.Name, b.Name) })
		parsed.memoryZones = append(parsed.memoryZones, zone)
	}
	return parsed, nil
}
