package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// Object is a trimmed NodeResourceTopology.
type Object struct {
	// PolicyName is as the object spells it, valid or not.
	PolicyName     string
	Policy         node.Policy
	ThreadsPerCore int
	// Zones has those that list a resource, in numeric order.
	Zones       []Zone
	Fingerprint string
	Method      fingerprint.Method
	// ReadAt is zero for another exporter's object.
	ReadAt time.Time
	Owner  types.UID
}

// Zone is a zone's amounts.
type Zone struct {
	Name      string                `json:"name"`
	Resources []accounting.Resource `json:"resources"`
	// ID is node.NoZone if the name is not one that the scheduler reads.
	ID          int `json:"-"`
	costs       []accounting.Cost
	memoryGroup admission.ZoneSet
}

// legacyPolicies spells out the deprecated field, which is all that older exporters write.
var legacyPolicies = map[string]node.TopologyPolicy{
	"SingleNUMANode": node.SingleNUMANode, "Restricted": node.Restricted, "BestEffort": node.BestEffort, "None": node.TopologyNone,
}

// TrimObject keeps what the subcommands use of an object.
func TrimObject(stored *v1alpha2.NodeResourceTopology) *Object {
	value := func(name string) string {
		found, _ := attribute.Get(stored.Attributes, name)
		return found.Value
	}
	o := &Object{PolicyName: value(consumer.PolicyAttribute), Fingerprint: cmp.Or(value(podfingerprint.Attribute), stored.Annotations[podfingerprint.Annotation])}
	o.Policy, o.ReadAt = consumer.Policy(stored)
	o.ThreadsPerCore, _ = strconv.Atoi(value(consumer.ThreadsPerCoreAttribute))
	if legacy := stored.TopologyPolicies; o.PolicyName == "" && len(legacy) > 0 {
		name, isPodScope := strings.CutSuffix(legacy[0], "PodLevel")
		o.PolicyName, o.Policy.Topology, o.Policy.Scope = legacy[0], legacyPolicies[strings.TrimSuffix(name, "ContainerLevel")], node.ContainerScope
		if isPodScope {
			o.Policy.Scope = node.PodScope
		}
	}
	if o.Fingerprint != "" {
		o.Method = cmp.Or(fingerprint.Method(value(podfingerprint.AttributeMethod)), fingerprint.All)
	}
	for _, owner := range stored.OwnerReferences {
		if owner.Kind == "Node" {
			o.Owner = owner.UID
		}
	}
	for _, zone := range stored.Zones {
		if zone.Type == "Node" && len(zone.Resources) > 0 {
			o.Zones = append(o.Zones, trimZone(zone))
		}
	}
	// Shorter names first puts node-9 before node-10.
	slices.SortFunc(o.Zones, func(a, b Zone) int { return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) })
	return o
}

func trimZone(zone v1alpha2.Zone) Zone {
	trimmed := Zone{Name: zone.Name, ID: zoneID(zone.Name)}
	for _, r := range zone.Resources {
		available := r.Available.Value()
		// Value rounds up, and half a CPU holds no pinned pod.
		if r.Available.CmpInt64(available) < 0 {
			available--
		}
		trimmed.Resources = append(trimmed.Resources, accounting.Resource{
			Name: corev1.ResourceName(r.Name), Capacity: r.Capacity.Value(), Allocatable: r.Allocatable.Value(), Available: available,
		})
	}
	slices.SortFunc(trimmed.Resources, func(a, b accounting.Resource) int { return accounting.CompareResources(a.Name, b.Name) })
	for _, cost := range zone.Costs {
		if id := zoneID(cost.Name); id != node.NoZone {
			trimmed.costs = append(trimmed.costs, accounting.Cost{Zone: id, Distance: cost.Value})
		}
	}
	if group, isGrouped := attribute.Get(zone.Attributes, consumer.MemoryGroupAttribute); isGrouped {
		ids, _ := cpulist.Parse(group.Value)
		trimmed.memoryGroup = admission.ZonesOf(ids...)
	}
	return trimmed
}

func zoneID(name string) int {
	id, err := strconv.Atoi(strings.TrimPrefix(name, "node-"))
	if err != nil || admission.ZonesOf(id) == 0 || consumer.ZoneName(id) != name {
		return node.NoZone
	}
	return id
}

// Resource returns the zero Resource for one that the zone lacks.
func (z Zone) Resource(name corev1.ResourceName) accounting.Resource {
	if i := slices.IndexFunc(z.Resources, func(r accounting.Resource) bool { return r.Name == name }); i >= 0 {
		return z.Resources[i]
	}
	return accounting.Resource{}
}

// Offers tells whether some zone lists a resource.
func (o *Object) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(o.Zones, func(zone Zone) bool { return zone.Resource(name).Name != "" })
}
