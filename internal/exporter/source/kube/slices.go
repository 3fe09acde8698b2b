package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// standardZoneAttribute is Kubernetes' own name for a device's NUMA node. Drivers from before it use one of
// zoneAttributes, with or without a domain.
const standardZoneAttribute = "resource.kubernetes.io/numaNode"

var zoneAttributes = []string{"numaNode", "numaNodeID", "numa"}

// SliceVersion tells when a ResourceSlice has changed.
type SliceVersion struct{ name, resourceVersion string }

// SliceVersions returns a mirror of a node's ResourceSlices. It is not running yet.
func (c *Client) SliceVersions(nodeName string) *Mirror[SliceVersion] {
	return newMirror(c, resourceSlices, slicesOf(nodeName),
		func(object *metav1.PartialObjectMetadata) SliceVersion {
			return SliceVersion{object.Name, object.ResourceVersion}
		},
		func(a, b SliceVersion) int { return strings.Compare(a.name, b.name) })
}

func slicesOf(nodeName string) string {
	return fields.OneTermEqualSelector("spec.nodeName", nodeName).String()
}

// sliceSpec is the part of a ResourceSlice that is used. The API's own types would add a megabyte to the binary.
type sliceSpec struct {
	Driver string
	Pool   struct {
		Name       string
		Generation int64
	}
	Devices []struct {
		Name       string
		Attributes map[string]deviceAttribute
	}
}

type deviceAttribute struct {
	Int  *int
	Ints []int
}

// DRADevices lists what a node's DRA drivers offer. It leaves out a pool's older slices, which linger while the
// driver replaces them.
func (c *Client) DRADevices(ctx context.Context, nodeName string) (devices []node.DRADevice, err error) {
	var specs []sliceSpec
	latest := map[node.DRAName]int64{}
	whole := Collection{path: resourceSlices.path, plural: resourceSlices.plural}
	_, err = List(ctx, c, whole, metav1.ListOptions{FieldSelector: slicesOf(nodeName)}, func(slice *struct{ Spec sliceSpec }) {
		specs = append(specs, slice.Spec)
		latest[slice.Spec.name("")] = max(latest[slice.Spec.name("")], slice.Spec.Pool.Generation)
	})
	if err != nil {
		return nil, err
	}
	for _, spec := range specs {
		for _, device := range spec.Devices {
			if spec.Pool.Generation == latest[spec.name("")] {
				devices = append(devices, node.DRADevice{DRAName: spec.name(device.Name), Zones: zonesOf(device.Attributes)})
			}
		}
	}
	return devices, nil
}

func (s sliceSpec) name(device string) node.DRAName {
	return node.DRAName{Driver: s.Driver, Pool: s.Pool.Name, Name: device}
}

func zonesOf(attributes map[string]deviceAttribute) []int {
	attribute, isFound := attributes[standardZoneAttribute]
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if !isFound && slices.Contains(zoneAttributes, name[strings.IndexByte(name, '/')+1:]) {
			attribute, isFound = attributes[name], true
		}
	}
	if attribute.Int != nil {
		attribute.Ints = []int{*attribute.Int}
	}
	// The kernel says -1 for a device on no zone, and some drivers pass that on.
	return slices.DeleteFunc(attribute.Ints, func(id int) bool { return id < 0 || id > node.MaxZoneID })
}
