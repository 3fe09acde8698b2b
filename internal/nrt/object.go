package nrt

import (
	"strconv"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/numaplacement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// MemoryGroupAttribute lists, on a zone, the zones that its memory is grouped with.
const MemoryGroupAttribute = "memoryGroup"

const (
	zonePrefix = "node-"
	zoneType   = "Node"
)

// ZoneName returns the name of the zone with a kernel id.
func ZoneName(id int) string {
	return zonePrefix + strconv.Itoa(id)
}

// ZoneNames returns the names of some zones.
func ZoneNames(zones node.ZoneSet) (names []string) {
	for id := range zones.All() {
		names = append(names, ZoneName(id))
	}
	return names
}

// zoneID returns node.NoZone for a name that the scheduler does not read.
func zoneID(name string) int {
	id, err := strconv.Atoi(strings.TrimPrefix(name, zonePrefix))
	if err != nil || node.ZonesOf(id) == 0 || ZoneName(id) != name {
		return node.NoZone
	}
	return id
}

// Object is a report as the scheduler is to see it.
type Object struct {
	Content     nrtupdater.Content
	Fingerprint Fingerprint
}

// Object returns what to publish for a report.
func (p Profile) Object(report *node.Report) Object {
	signed := p.sign(report)
	placed := p.place(report)
	content := nrtupdater.Content{Attributes: attributesOf(report), Zones: make(v1alpha2.ZoneList, 0, len(report.Zones))}
	add(&content.Attributes, podfingerprint.Attribute, signed.Value)
	add(&content.Attributes, podfingerprint.AttributeMethod, string(signed.Method))
	if placed != nil {
		add(&content.Attributes, numaplacement.MetadataAttribute, placed.Metadata)
	}
	add(&content.Attributes, InventoryAttribute, packInventory(report))
	for id, zone := range p.Scheduler.shape(report) {
		// scheduler-plugins crashes on a gap in the ids. KAI needs no filler.
		if p.Scheduler == KAI && !report.Inventory.IsZone(id) {
			continue
		}
		spelled := spellZone(report.Inventory, id, zone)
		if placed != nil {
			add(&spelled.Attributes, numaplacement.VectorAttribute, placed.Vectors[id])
		}
		content.Zones = append(content.Zones, spelled)
	}
	return Object{content, signed}
}

func spellZone(inventory *node.Inventory, id int, zone node.ZoneAmounts) v1alpha2.Zone {
	spelled := v1alpha2.Zone{Name: ZoneName(id), Type: zoneType}
	for to, distance := range inventory.Distances[id] {
		if inventory.IsZone(to) {
			spelled.Costs = append(spelled.Costs, v1alpha2.CostInfo{Name: ZoneName(to), Value: distance})
		}
	}
	for _, r := range zone.Resources {
		spelled.Resources = append(spelled.Resources, v1alpha2.ResourceInfo{
			Name: string(r.Name), Capacity: decimal(r.Capacity), Allocatable: decimal(r.Allocatable), Available: decimal(r.Available),
		})
	}
	add(&spelled.Attributes, MemoryGroupAttribute, cpulist.Format(zone.MemoryGroup))
	return spelled
}

// Devices returns the device names that a stored object lists.
func Devices(zones v1alpha2.ZoneList) []node.ZoneDevice {
	var devices []node.ZoneDevice
	for _, zone := range zones {
		id := zoneID(zone.Name)
		for _, r := range zone.Resources {
			if name := corev1.ResourceName(r.Name); id != node.NoZone && node.IsExtended(name) {
				devices = append(devices, node.ZoneDevice{Zone: id, Resource: name})
			}
		}
	}
	return devices
}
