package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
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

var errUnknownFormat = errors.New("unknown format")

// content is what one state file says.
type content struct {
	entries map[entryKey]node.Resources
	policy  string

	unleakedCPUs []int
	memoryZones  []node.MemoryZone
	// registeredBytes is the length of the list of healthy devices, a cheap sign that they changed.
	registeredBytes int
}

// entryKey has no container for a pod-level allocation.
type entryKey struct {
	pod       types.UID
	container string
}

// addsTo tells whether some container has more devices than in an earlier version.
func (c *content) addsTo(earlier *content) bool {
	for key, held := range c.entries {
		if len(held.Devices) > len(earlier.entries[key].Devices) {
			return true
		}
	}
	return false
}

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

func decodeManagerState[Entry, PodEntry any](data []byte) (state managerState[Entry, PodEntry], err error) {
	if err = json.Unmarshal(data, &state); err == nil && state.Data != "" {
		data, state = []byte(state.Data), managerState[Entry, PodEntry]{}
		err = json.Unmarshal(data, &state)
	}
	if err == nil && state.PolicyName == "" {
		err = errUnknownFormat
	}
	return state, err
}

// parseCPUState parses cpu_manager_state.
func parseCPUState(data []byte) (*content, error) {
	state, err := decodeManagerState[string, struct{ CPUSet string }](data)
	if err != nil {
		return nil, err
	}
	lists := make(map[entryKey]string, len(state.Entries))
	for pod, containers := range state.Entries {
		for container, list := range containers {
			lists[entryKey{pod, container}] = list
		}
	}
	for pod, entry := range state.PodEntries {
		lists[entryKey{pod: pod}] = entry.CPUSet
	}
	known, err := cpulist.Parse(state.DefaultCPUSet)
	if err != nil {
		return nil, err
	}
	parsed := &content{policy: state.PolicyName, entries: make(map[entryKey]node.Resources, len(lists))}
	for key, list := range lists {
		cpus, err := cpulist.Parse(list)
		if err != nil {
			return nil, err
		}
		if known = append(known, cpus...); len(known) > maxAssignedCPUs {
			return nil, fmt.Errorf("entries name more than the limit of %d CPUs", maxAssignedCPUs)
		}
		parsed.entries[key] = node.Resources{CPUs: cpus}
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

// parseMemoryState parses memory_manager_state.
func parseMemoryState(data []byte) (*content, error) {
	state, err := decodeManagerState[[]memoryBlock, struct{ MemoryBlocks []memoryBlock }](data)
	if err != nil {
		return nil, err
	}
	parsed := &content{policy: state.PolicyName, entries: make(map[entryKey]node.Resources, len(state.Entries))}
	add := func(key entryKey, blocks []memoryBlock) {
		var held node.Resources
		for _, block := range blocks {
			// An init container whose memory has gone to the app keeps a block of size zero.
			if block.Bytes > 0 {
				held.Memory = append(held.Memory, node.MemoryBlock{Resource: block.Resource, Bytes: block.Bytes, Zones: block.Zones})
			}
		}
		held.Sort()
		parsed.entries[key] = held
	}
	for pod, containers := range state.Entries {
		for container, blocks := range containers {
			add(entryKey{pod, container}, blocks)
		}
	}
	for pod, entry := range state.PodEntries {
		add(entryKey{pod: pod}, entry.MemoryBlocks)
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

// length decodes a JSON value to its number of bytes.
type length int

func (l *length) UnmarshalJSON(value []byte) error {
	*l = length(len(value))
	return nil
}

// parseDeviceState parses device-plugins/kubelet_internal_checkpoint.
func parseDeviceState(data []byte) (*content, error) {
	var state struct {
		Data *struct {
			PodDeviceEntries []struct {
				PodUID        types.UID
				ContainerName string
				ResourceName  corev1.ResourceName
				DeviceIDs     map[int][]string
			}
			RegisteredDevices length
		}
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, err
	}
	if state.Data == nil {
		return nil, errUnknownFormat
	}
	parsed := &content{entries: make(map[entryKey]node.Resources, len(state.Data.PodDeviceEntries)), registeredBytes: int(state.Data.RegisteredDevices)}
	for _, entry := range state.Data.PodDeviceEntries {
		key := entryKey{entry.PodUID, entry.ContainerName}
		held := parsed.entries[key]
		for zone, ids := range entry.DeviceIDs {
			if zone == -1 {
				zone = node.NoZone
			}
			held.Devices = slices.Grow(held.Devices, len(ids))
			for _, id := range ids {
				held.Devices = append(held.Devices, node.Device{Resource: entry.ResourceName, ID: id, Zone: zone})
			}
		}
		parsed.entries[key] = held
	}
	for _, held := range parsed.entries {
		held.Sort()
	}
	return parsed, nil
}
