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

// unparsed keeps a JSON value as it is. Unlike json.RawMessage, it can be a map's key.
type unparsed string

func (u *unparsed) UnmarshalJSON(value []byte) error {
	*u = unparsed(value)
	return nil
}

// deviceList is the devices of one resource that a container holds. DeviceIDs maps a zone to ids.
type deviceList struct {
	ResourceName corev1.ResourceName
	DeviceIDs    unparsed
}

// parse returns the devices in order.
func (l deviceList) parse() (devices []node.Device, err error) {
	var byZone map[int][]string
	if l.DeviceIDs != "" {
		err = json.Unmarshal([]byte(l.DeviceIDs), &byZone)
	}
	for zone, ids := range byZone {
		if zone == -1 {
			zone = node.NoZone
		}
		devices = slices.Grow(devices, len(ids))
		for _, id := range ids {
			devices = append(devices, node.Device{Resource: l.ResourceName, ID: id, Zone: zone})
		}
	}
	slices.SortFunc(devices, node.CompareDevices)
	return devices, err
}

// parseDeviceState parses device-plugins/kubelet_internal_checkpoint.
func parseDeviceState(data []byte, earlier *content) (*content, error) {
	var state struct {
		Data *struct {
			PodDeviceEntries []struct {
				PodUID        types.UID
				ContainerName string
				deviceList
			}
			RegisteredDevices length
		}
	}
	err := json.Unmarshal(data, &state)
	if err != nil {
		return nil, err
	}
	if state.Data == nil {
		return nil, errUnknownFormat
	}
	count := len(state.Data.PodDeviceEntries)
	parsed := &content{
		entries: make(map[types.UID][]node.ContainerResources, count), deviceLists: make(map[deviceList][]node.Device, count),
		registeredBytes: int(state.Data.RegisteredDevices),
	}
	for _, entry := range state.Data.PodDeviceEntries {
		var devices []node.Device
		if earlier != nil {
			devices = earlier.deviceLists[entry.deviceList]
		}
		if devices == nil {
			if devices, err = entry.parse(); err != nil {
				return nil, err
			}
		}
		containers, held := withContainer(parsed.entries[entry.PodUID], entry.ContainerName)
		held.Devices = append(held.Devices, devices...)
		parsed.entries[entry.PodUID], parsed.deviceLists[entry.deviceList] = containers, devices
	}
	for _, containers := range parsed.entries {
		for _, container := range containers {
			container.Sort()
		}
	}
	return parsed, nil
}

// addsTo tells whether some container has more devices than in an earlier version.
func (c *content) addsTo(earlier *content) bool {
	for pod, containers := range c.entries {
		for _, container := range containers {
			if len(container.Devices) > len(node.HeldBy(earlier.entries[pod], container.Name).Devices) {
				return true
			}
		}
	}
	return false
}
