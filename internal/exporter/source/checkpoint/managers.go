package checkpoint

import (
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

// maxAssignedCPUs bounds the CPU ids in all entries together. It is above the number of ids, because an init container's
// CPUs are also in the entries of the containers that reuse them.
const maxAssignedCPUs = 4 * (cpulist.MaxID + 1)

var errTooManyCPUs = fmt.Errorf("entries name more than the limit of %d CPUs", maxAssignedCPUs)

// managerState is the layout that the CPU and memory managers share.
type managerState[Entry, PodEntry any] struct {
	PolicyName string                         `json:"policyName"`
	Entries    map[types.UID]map[string]Entry `json:"entries"`
	PodEntries map[types.UID]PodEntry         `json:"podEntries"`

	DefaultCPUSet string `json:"defaultCpuSet"`
	MachineState  map[int]struct {
		Cells     []int                                        `json:"cells"`
		MemoryMap map[corev1.ResourceName]struct{ Free int64 } `json:"memoryMap"`
	} `json:"machineState"`

	// Data is the same layout again, as a string. Kubelet 1.37 writes it, and keeps the outer keys only for a rollback.
	Data string `json:"data"`
}

func decodeManagerState[Entry, PodEntry any](data []byte) (*managerState[Entry, PodEntry], error) {
	state := new(managerState[Entry, PodEntry])
	if err := json.Unmarshal(data, state); err != nil {
		return nil, err
	}
	if state.Data != "" {
		return decodeManagerState[Entry, PodEntry]([]byte(state.Data))
	}
	if state.PolicyName == "" {
		return nil, errUnknownFormat
	}
	return state, nil
}

// parseCPUState parses cpu_manager_state.
func parseCPUState(data []byte) (*content, error) {
	state, err := decodeManagerState[string, struct{ CPUSet string }](data)
	if err != nil {
		return nil, err
	}
	known, err := cpulist.Parse(state.DefaultCPUSet)
	if err != nil {
		return nil, err
	}
	parsed := &content{entries: make([]entry, 0, len(state.Entries)), policy: state.PolicyName}
	assign := func(pod types.UID, container, list string) error {
		cpus, err := cpulist.Parse(list)
		known = append(known, cpus...)
		if len(known) > maxAssignedCPUs {
			return errTooManyCPUs
		}
		parsed.entries = append(parsed.entries, entry{pod, container, node.Resources{CPUs: cpus}})
		return err
	}
	for pod, containers := range state.Entries {
		for name, list := range containers {
			if err := assign(pod, name, list); err != nil {
				return nil, err
			}
		}
	}
	for pod, shared := range state.PodEntries {
		if err := assign(pod, "", shared.CPUSet); err != nil {
			return nil, err
		}
	}
	// The set is empty under the policy none, and before the static policy has started.
	if state.DefaultCPUSet != "" {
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

// memoryOf converts a container's blocks. It keeps those of size zero, which an init container has once the app has taken
// over its memory, because such a block still ties its zones into one group.
func memoryOf(blocks []memoryBlock) (held node.Resources) {
	for _, block := range blocks {
		held.Memory = append(held.Memory, node.MemoryBlock{Resource: block.Resource, Bytes: block.Bytes, Zones: block.Zones})
	}
	held.Sort()
	return held
}

// parseMemoryState parses memory_manager_state.
func parseMemoryState(data []byte) (*content, error) {
	state, err := decodeManagerState[[]memoryBlock, struct{ MemoryBlocks []memoryBlock }](data)
	if err != nil {
		return nil, err
	}
	parsed := &content{entries: make([]entry, 0, len(state.Entries)), policy: state.PolicyName}
	for pod, containers := range state.Entries {
		for name, blocks := range containers {
			parsed.entries = append(parsed.entries, entry{pod, name, memoryOf(blocks)})
		}
	}
	for pod, shared := range state.PodEntries {
		parsed.entries = append(parsed.entries, entry{pod, "", memoryOf(shared.MemoryBlocks)})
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
