package consumer

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// Stored is an object read back, whichever exporter wrote it. It is never modified.
type Stored struct {
	// PolicyName is as the object spells it, valid or not.
	PolicyName string
	Policy     node.Policy
	// Zones has those that list a resource, in numeric order.
	Zones       []Zone
	Fingerprint string
	Method      fingerprint.Method
	// ReadAt is zero for another exporter's object.
	ReadAt time.Time
	Owner  types.UID
	Status health.Status
	// KubeletIsRestarting tells that a pod which is bound now may be rejected, whatever the numbers say.
	KubeletIsRestarting bool

	// The tenants of stock have no names. With namesPods they are parallel to holders. Otherwise one holds all that is taken.
	stock     *node.Inventory
	holders   []holder
	namesPods bool
}

// Zone is a zone's amounts.
type Zone struct {
	Name      string                `json:"name"`
	Resources []accounting.Resource `json:"resources"`
	// ID is node.NoZone if the name is not one that the scheduler reads.
	ID          int `json:"-"`
	memoryGroup node.ZoneSet
}

// Read is the reverse of Profile.Object. It passes over whatever is not valid.
func Read(object *v1alpha2.NodeResourceTopology) *Stored {
	s := &Stored{
		PolicyName:  valueOf(object.Attributes, PolicyAttribute),
		Fingerprint: cmp.Or(valueOf(object.Attributes, podfingerprint.Attribute), object.Annotations[podfingerprint.Annotation]),
	}
	s.Policy, s.ReadAt = Policy(object)
	s.Status = health.DecodeStatus(object.Annotations[health.StatusAnnotation])
	s.KubeletIsRestarting = valueOf(object.Attributes, restartingAttribute) == "true"
	if s.PolicyName == "" && len(object.TopologyPolicies) > 0 {
		s.PolicyName = object.TopologyPolicies[0]
		s.Policy.Topology, s.Policy.Scope = legacyPolicy(s.PolicyName)
	}
	if s.Fingerprint != "" {
		s.Method = cmp.Or(fingerprint.Method(valueOf(object.Attributes, podfingerprint.AttributeMethod)), fingerprint.All)
	}
	for _, owner := range object.OwnerReferences {
		if owner.Kind == "Node" {
			s.Owner = owner.UID
		}
	}
	for _, zone := range object.Zones {
		if zone.Type == zoneType && len(zone.Resources) > 0 {
			s.Zones = append(s.Zones, readZone(zone))
		}
	}
	// Shorter names first puts node-9 before node-10.
	slices.SortFunc(s.Zones, func(a, b Zone) int { return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) })
	s.readStock(object)
	return s
}

func (s *Stored) readStock(object *v1alpha2.NodeResourceTopology) {
	bare := node.Inventory{
		Policy:    s.Policy,
		Version:   node.ParseKubeletVersion(valueOf(object.Attributes, VersionAttribute)),
		Distances: s.readDistances(object.Zones),
	}
	s.stock = new(bare)
	s.holders, s.namesPods = unpackInventory(valueOf(object.Attributes, InventoryAttribute), s.stock)
	if !s.namesPods {
		threads, _ := strconv.Atoi(valueOf(object.Attributes, threadsPerCoreAttribute))
		s.holders = nil
		s.stock = guessFromCounts(&bare, s.Zones, max(1, threads))
	}
}

func readZone(spelled v1alpha2.Zone) Zone {
	group, _ := cpulist.Parse(valueOf(spelled.Attributes, MemoryGroupAttribute))
	zone := Zone{Name: spelled.Name, ID: zoneID(spelled.Name), memoryGroup: node.ZonesOf(group...)}
	for _, r := range spelled.Resources {
		available := r.Available.Value()
		// Value rounds up, and half a CPU holds no pinned pod.
		if r.Available.CmpInt64(available) < 0 {
			available--
		}
		zone.Resources = append(zone.Resources, accounting.Resource{
			Name: corev1.ResourceName(r.Name), Capacity: r.Capacity.Value(), Allocatable: r.Allocatable.Value(), Available: available,
		})
	}
	slices.SortFunc(zone.Resources, func(a, b accounting.Resource) int { return node.CompareResources(a.Name, b.Name) })
	return zone
}

// readDistances returns a row for each zone that is no filler, and for each that a memory group names.
func (s *Stored) readDistances(spelled v1alpha2.ZoneList) []node.PerZone {
	var zones node.ZoneSet
	for _, zone := range s.Zones {
		zones |= node.ZonesOf(zone.ID) | zone.memoryGroup
	}
	for _, zone := range spelled {
		if len(zone.Costs) > 0 {
			zones |= node.ZonesOf(zoneID(zone.Name))
		}
	}
	distances := make([]node.PerZone, zones.End())
	for zone := range zones.All() {
		distances[zone] = make(node.PerZone, zones.End())
	}
	for _, zone := range spelled {
		for _, cost := range zone.Costs {
			if from, to := zoneID(zone.Name), zoneID(cost.Name); zones.Has(from) && zones.Has(to) {
				distances[from][to] = cost.Value
			}
		}
	}
	return distances
}

// Resource returns the zero Resource for one that the zone lacks.
func (z Zone) Resource(name corev1.ResourceName) accounting.Resource {
	if i := slices.IndexFunc(z.Resources, func(r accounting.Resource) bool { return r.Name == name }); i >= 0 {
		return z.Resources[i]
	}
	return accounting.Resource{}
}

// Offers tells whether some zone lists a resource.
func (s *Stored) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(s.Zones, func(zone Zone) bool { return zone.Resource(name).Name != "" })
}

// Listed returns the resources that some zone lists.
func (s *Stored) Listed() (names []corev1.ResourceName) {
	for _, zone := range s.Zones {
		names = accounting.NamesOf(names, zone.Resources)
	}
	return names
}
