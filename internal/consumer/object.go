package consumer

import (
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
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// MemoryGroupAttribute lists, on a zone, the zones that its memory is grouped with.
const MemoryGroupAttribute = "memoryGroup"

const zonePrefix = "node-"

// ZoneName returns the name of the zone with a kernel id.
func ZoneName(id int) string {
	return zonePrefix + strconv.Itoa(id)
}

// Object is a report as the scheduler is to see it.
type Object struct {
	Content     nrtupdater.Content
	Fingerprint Fingerprint
}

// Object returns what to publish for a report.
func (p Profile) Object(report *accounting.Report) Object {
	signed := p.sign(report)
	placed := p.place(report)
	content := nrtupdater.Content{Attributes: attributesOf(report), Zones: make(v1alpha2.ZoneList, 0, len(report.Zones))}
	add(&content.Attributes, podfingerprint.Attribute, signed.Value)
	add(&content.Attributes, podfingerprint.AttributeMethod, string(signed.Method))
	if placed != nil {
		add(&content.Attributes, placement.MetadataAttribute, placed.Metadata)
	}
	for id, zone := range report.Zones {
		zone, isListed := p.Scheduler.shape(report, zone)
		if !isListed {
			continue
		}
		spelled := zoneOf(id, zone)
		if placed != nil {
			add(&spelled.Attributes, placement.VectorAttribute, placed.Vectors[id])
		}
		content.Zones = append(content.Zones, spelled)
	}
	return Object{content, signed}
}

// add leaves out what is not known.
func add(attributes *v1alpha2.AttributeList, name, value string) {
	if value != "" {
		*attributes = append(*attributes, v1alpha2.AttributeInfo{Name: name, Value: value})
	}
}

func zoneOf(id int, zone accounting.Zone) v1alpha2.Zone {
	spelled := v1alpha2.Zone{Name: ZoneName(id), Type: "Node"}
	spelled.Resources = slices.Grow(spelled.Resources, len(zone.Resources))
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
func Devices(zones v1alpha2.ZoneList) []node.ZoneDevice {
	var devices []node.ZoneDevice
	for _, zone := range zones {
		id, err := strconv.Atoi(strings.TrimPrefix(zone.Name, zonePrefix))
		for _, r := range zone.Resources {
			if name := corev1.ResourceName(r.Name); err == nil && node.IsExtended(name) {
				devices = append(devices, node.ZoneDevice{Zone: id, Resource: name})
			}
		}
	}
	return devices
}
