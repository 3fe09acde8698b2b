package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// maxAssignedCPUs bounds what all entries together expand to. Init containers' entries overlap their apps'.
const maxAssignedCPUs = 4 * (cpulist.MaxID + 1)

var errUnknownFormat = errors.New("unknown format")

// entries is what one state file assigns, by pod and container.
type entries map[types.UID]map[string]node.Resources

func (e entries) add(pod types.UID, container string, more node.Resources) {
	if e[pod] == nil {
		e[pod] = map[string]node.Resources{}
	}
	held := e[pod][container]
	held.CPUs = append(held.CPUs, more.CPUs...)
	held.Memory = append(held.Memory, more.Memory...)
	held.Devices = append(held.Devices, more.Devices...)
	e[pod][container] = held
}

// managerEntries decodes the layout that the CPU and memory managers share.
func managerEntries[T any](content []byte) (map[types.UID]map[string]T, error) {
	var state struct {
		PolicyName string                     `json:"policyName"`
		Entries    map[types.UID]map[string]T `json:"entries"`
	}
	if err := json.Unmarshal(content, &state); err != nil {
		return nil, err
	}
	if state.PolicyName == "" {
		return nil, errUnknownFormat
	}
	return state.Entries, nil
}

func parseCPUState(content []byte) (entries, error) {
	pods, err := managerEntries[string](content)
	parsed, total := entries{}, 0
	for pod, containers := range pods {
		for container, list := range containers {
			cpus, err := cpulist.Parse(list)
			if err != nil {
				return nil, err
			}
			if total += len(cpus); total > maxAssignedCPUs {
				return nil, fmt.Errorf("entries name more than the limit of %d CPUs", maxAssignedCPUs)
			}
			parsed.add(pod, container, node.Resources{CPUs: cpus})
		}
	}
	return parsed, err
}

func parseMemoryState(content []byte) (entries, error) {
	pods, err := managerEntries[[]struct {
		Zones    []int               `json:"numaAffinity"`
		Resource corev1.ResourceName `json:"type"`
		Bytes    int64               `json:"size"`
	}](content)
	parsed := entries{}
	for pod, containers := range pods {
		for container, blocks := range containers {
			var held node.Resources
			for _, block := range blocks {
				// An init container whose memory has gone to the app keeps a block of size zero.
				if block.Bytes > 0 {
					held.Memory = append(held.Memory, node.MemoryBlock{Resource: block.Resource, Bytes: block.Bytes, Zones: block.Zones})
				}
			}
			parsed.add(pod, container, held)
		}
	}
	return parsed, err
}

func parseDeviceState(content []byte) (entries, error) {
	var state struct {
		Data *struct {
			PodDeviceEntries []struct {
				PodUID        types.UID
				ContainerName string
				ResourceName  corev1.ResourceName
				DeviceIDs     map[int][]string
			}
		}
	}
	if err := json.Unmarshal(content, &state); err != nil {
		return nil, err
	}
	if state.Data == nil {
		return nil, errUnknownFormat
	}
	parsed := entries{}
	for _, entry := range state.Data.PodDeviceEntries {
		var held node.Resources
		for zone, ids := range entry.DeviceIDs {
			if zone == -1 {
				zone = node.NoZone
			}
			for _, id := range ids {
				held.Devices = append(held.Devices, node.Device{Resource: entry.ResourceName, ID: id, Zone: zone})
			}
		}
		parsed.add(entry.PodUID, entry.ContainerName, held)
	}
	return parsed, nil
}
