// Package consumer spells a Report as the parts of a NodeResourceTopology, and reads those back.
package consumer

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// The attributes that are read as well as written.
const (
	PolicyAttribute      = "topologyManagerPolicy"
	MemoryGroupAttribute = "memoryGroup"
)

const zonePrefix = "node-"

// ZoneName returns the name of the zone with a kernel id.
func ZoneName(id int) string {
	return zonePrefix + strconv.Itoa(id)
}

// Content returns what to publish for a report.
func Content(report *accounting.Report) nrtupdater.Content {
	content := nrtupdater.Content{Attributes: attributesOf(report), Zones: make(v1alpha2.ZoneList, len(report.Zones))}
	for id, zone := range report.Zones {
		content.Zones[id] = zoneOf(id, zone)
		if report.Placement != nil {
			add(&content.Zones[id].Attributes, placement.VectorAttribute, report.Placement.Vectors[id])
		}
	}
	return content
}

// add leaves out what is not known.
func add(attributes *v1alpha2.AttributeList, name, value string) {
	if value != "" {
		*attributes = append(*attributes, v1alpha2.AttributeInfo{Name: name, Value: value})
	}
}

func attributesOf(report *accounting.Report) v1alpha2.AttributeList {
	var attributes v1alpha2.AttributeList
	policy := report.Policy
	add(&attributes, PolicyAttribute, string(policy.Topology))
	add(&attributes, "topologyManagerScope", string(policy.Scope))
	add(&attributes, "topologyManagerMaxNUMANodes", policy.TopologyOptions[kubeletconfig.MaxZonesOption])
	for _, option := range slices.Sorted(maps.Keys(policy.TopologyOptions)) {
		add(&attributes, "topologyManagerOption"+camelCase(option), policy.TopologyOptions[option])
	}
	add(&attributes, "cpuManagerPolicy", string(policy.CPU))
	add(&attributes, "memoryManagerPolicy", string(policy.Memory))
	for _, kind := range report.CoreKinds {
		add(&attributes, kind.Name, cpulist.Format(kind.CPUs))
	}
	add(&attributes, podfingerprint.Attribute, report.Fingerprint.Value)
	add(&attributes, podfingerprint.AttributeMethod, string(report.Fingerprint.Method))
	if report.Placement != nil {
		add(&attributes, placement.MetadataAttribute, report.Placement.Metadata)
	}
	return attributes
}

func camelCase(dashed string) string {
	var camel strings.Builder
	for word := range strings.SplitSeq(dashed, "-") {
		initial := min(1, len(word))
		camel.WriteString(strings.ToUpper(word[:initial]) + word[initial:])
	}
	return camel.String()
}

func zoneOf(id int, zone accounting.Zone) v1alpha2.Zone {
	spelled := v1alpha2.Zone{Name: ZoneName(id), Type: "Node"}
	for _, cost := range zone.Costs {
		spelled.Costs = append(spelled.Costs, v1alpha2.CostInfo{Name: ZoneName(cost.Zone), Value: cost.Distance})
	}
	for _, r := range zone.Resources {
		spelled.Resources = append(spelled.Resources, v1alpha2.ResourceInfo{
			Name:        string(r.Name),
			Capacity:    *resource.NewQuantity(r.Capacity, resource.DecimalSI),
			Allocatable: *resource.NewQuantity(r.Allocatable, resource.DecimalSI),
			Available:   *resource.NewQuantity(r.Available, resource.DecimalSI),
		})
	}
	add(&spelled.Attributes, MemoryGroupAttribute, cpulist.Format(zone.MemoryGroup))
	return spelled
}

// Devices returns the device names that a stored object lists.
func Devices(zones v1alpha2.ZoneList) []accounting.ZoneDevice {
	var devices []accounting.ZoneDevice
	for _, zone := range zones {
		id, err := strconv.Atoi(strings.TrimPrefix(zone.Name, zonePrefix))
		for _, r := range zone.Resources {
			if name := corev1.ResourceName(r.Name); err == nil && node.IsExtended(name) {
				devices = append(devices, accounting.ZoneDevice{Zone: id, Resource: name})
			}
		}
	}
	return devices
}
