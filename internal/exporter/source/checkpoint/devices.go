package checkpoint

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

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
				DeviceIDs     idsByZone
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
	parsed := &content{entries: make([]entry, len(state.Data.PodDeviceEntries)), registeredBytes: int(state.Data.RegisteredDevices)}
	for i, held := range state.Data.PodDeviceEntries {
		parsed.entries[i] = entry{held.PodUID, held.ContainerName, node.Resources{Devices: held.DeviceIDs.pools(held.ResourceName)}}
	}
	return parsed, nil
}

// idsByZone has device ids by zone. The kubelet writes -1 for devices without topology.
type idsByZone map[int][]string

func (z idsByZone) pools(resource corev1.ResourceName) node.Devices {
	var all node.Devices
	for zone, ids := range z {
		if zone == -1 {
			zone = node.NoZone
		}
		slices.Sort(ids)
		if len(ids) > 0 {
			all = all.Union(node.Devices{{Resource: resource, Zones: []int{zone}, IDs: slices.Compact(ids)}})
		}
	}
	return all
}

// followsByAdmission tells whether an admission explains the change from an earlier version of the file, which may be nil:
// the registered devices are the same, and some container holds devices of one more resource.
func (c *content) followsByAdmission(earlier *content) bool {
	if earlier == nil || c.registeredBytes != earlier.registeredBytes {
		return false
	}
	type container struct {
		pod  types.UID
		name string
	}
	resources := make(map[container]int, len(earlier.entries))
	for _, e := range earlier.entries {
		resources[container{e.pod, e.container}] += min(len(e.Devices), 1)
	}
	for _, e := range c.entries {
		resources[container{e.pod, e.container}] -= min(len(e.Devices), 1)
		if resources[container{e.pod, e.container}] < 0 {
			return true
		}
	}
	return false
}
