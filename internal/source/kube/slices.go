package kube

import (
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// standardZoneAttribute is Kubernetes' own name for a device's NUMA node. Drivers from before it use one of
// zoneAttributes, with or without a domain.
const standardZoneAttribute = "resource.kubernetes.io/numaNode"

var zoneAttributes = []string{"numaNode", "numaNodeID", "numa"}

// Slice is a trimmed ResourceSlice.
type Slice struct {
	name string
	// pool has no device's name.
	pool       node.DRAName
	generation int64
	devices    []node.DRADevice
}

// Slices returns a mirror of a node's ResourceSlices. It is not running yet.
func (c *Client) Slices(nodeName string) *Mirror[Slice] {
	selector := fields.OneTermEqualSelector(resourcev1.ResourceSliceSelectorNodeName, nodeName).String()
	return newMirror(c, resourceSlices, selector, trimSlice, func(a, b Slice) int { return strings.Compare(a.name, b.name) })
}

// DRADevices returns the devices of each pool's latest generation. Older slices linger while a driver replaces them.
func DRADevices(all []Slice) (devices []node.DRADevice) {
	latest := map[node.DRAName]int64{}
	for _, slice := range all {
		latest[slice.pool] = max(latest[slice.pool], slice.generation)
	}
	for _, slice := range all {
		if slice.generation == latest[slice.pool] {
			devices = append(devices, slice.devices...)
		}
	}
	return devices
}

func trimSlice(object *resourcev1.ResourceSlice) Slice {
	slice := Slice{name: object.Name, pool: node.DRAName{Driver: object.Spec.Driver, Pool: object.Spec.Pool.Name}, generation: object.Spec.Pool.Generation}
	for _, offered := range object.Spec.Devices {
		device := node.DRADevice{DRAName: slice.pool, Zones: zonesOf(offered)}
		device.Name = offered.Name
		slice.devices = append(slice.devices, device)
	}
	return slice
}

func zonesOf(device resourcev1.Device) (zones []int) {
	attribute, isFound := device.Attributes[standardZoneAttribute]
	for _, name := range slices.Sorted(maps.Keys(device.Attributes)) {
		if !isFound && slices.Contains(zoneAttributes, string(name[strings.IndexByte(string(name), '/')+1:])) {
			attribute, isFound = device.Attributes[name], true
		}
	}
	ids := attribute.IntValues
	if attribute.IntValue != nil {
		ids = []int64{*attribute.IntValue}
	}
	for _, id := range ids {
		// The kernel says -1 for a device on no zone, and some drivers pass that on.
		if id >= 0 && id <= node.MaxZoneID {
			zones = append(zones, int(id))
		}
	}
	return zones
}
