package nrt

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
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
	// BootID is the Node's at the time of the write. It is empty where the exporter does not publish it.
	BootID string
	Status health.Status
	// KubeletIsRestarting tells that a pod which is bound now may be rejected, whatever the numbers say.
	KubeletIsRestarting bool

	// unpack returns a new inventory, whose pods have no names yet. With namesPods there is one for each of holders.
	// Otherwise a single one holds all that is taken. The inventory stays packed, since it is thirty times smaller so.
	unpack    func() *node.Inventory
	managers  node.Managers
	holders   []holder
	namesPods bool
}

// Zone is a zone's amounts.
type Zone struct {
	Name      string         `json:"name"`
	Resources []node.Amounts `json:"resources"`
	// ID is node.NoZone if the name is not one that the scheduler reads.
	ID          int `json:"-"`
	memoryGroup node.ZoneSet
}

// Read is the reverse of Profile.Object. Any node can write an object, so it passes over whatever is not valid.
func Read(object *v1alpha2.NodeResourceTopology) *Stored {
	s := &Stored{
		PolicyName:  valueOf(object.Attributes, PolicyAttribute),
		Fingerprint: cmp.Or(valueOf(object.Attributes, podfingerprint.Attribute), object.Annotations[podfingerprint.Annotation]),
	}
	s.Policy, s.ReadAt = Policy(object)
	s.Status = health.DecodeStatus(object.Annotations[health.StatusAnnotation])
	s.BootID = valueOf(object.Attributes, bootIDAttribute)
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
	s.readInventory(object)
	return s
}

func (s *Stored) readInventory(object *v1alpha2.NodeResourceTopology) {
	bare := node.Inventory{
		Policy:    s.Policy,
		Version:   node.ParseKubeletVersion(valueOf(object.Attributes, VersionAttribute)),
		Distances: s.readDistances(object.Zones),
	}
	packed := valueOf(object.Attributes, InventoryAttribute)
	first := new(bare)
	s.holders, s.namesPods = unpackInventory(packed, first)
	s.unpack = func() *node.Inventory {
		inventory := new(bare)
		unpackInventory(packed, inventory)
		return inventory
	}
	if !s.namesPods {
		threads, _ := strconv.Atoi(valueOf(object.Attributes, threadsPerCoreAttribute))
		s.holders = nil
		s.unpack = func() *node.Inventory { return guessFromCounts(new(bare), s.Zones, max(1, threads)) }
		first = s.unpack()
	}
	s.managers = first.Managers
}

func readZone(spelled v1alpha2.Zone) Zone {
	group, _ := cpulist.Parse(valueOf(spelled.Attributes, MemoryGroupAttribute))
	zone := Zone{Name: spelled.Name, ID: zoneID(spelled.Name), memoryGroup: node.ZonesOf(group...)}
	for _, r := range spelled.Resources {
		zone.Resources = append(zone.Resources, node.Amounts{
			Name: corev1.ResourceName(r.Name), Capacity: wholeAmount(r.Capacity), Allocatable: wholeAmount(r.Allocatable),
			Available: wholeAmount(r.Available),
		})
	}
	slices.SortFunc(zone.Resources, func(a, b node.Amounts) int { return node.CompareResources(a.Name, b.Name) })
	return zone
}

// wholeAmount rounds down, since half a CPU holds no pinned pod. It checks the size first, because the exact arithmetic
// on a quantity such as 1E400000000 takes minutes.
func wholeAmount(quantity resource.Quantity) int64 {
	size := quantity.AsApproximateFloat64()
	if size >= node.MaxAmount {
		return node.MaxAmount
	}
	if math.IsNaN(size) || size <= 0 {
		return 0
	}
	amount := quantity.Value()
	if quantity.CmpInt64(amount) < 0 {
		amount--
	}
	return amount
}

// readDistances returns a row for each real zone. An empty zone that only fills a gap in the ids gets none, unless a
// memory group names it.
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

// Resource returns a zone's amounts of one resource. They are zero if the zone does not list it.
func (z Zone) Resource(name corev1.ResourceName) node.Amounts {
	if i := slices.IndexFunc(z.Resources, func(r node.Amounts) bool { return r.Name == name }); i >= 0 {
		return z.Resources[i]
	}
	return node.Amounts{}
}

// Offers tells whether some zone lists a resource.
func (s *Stored) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(s.Zones, func(zone Zone) bool { return zone.Resource(name).Name != "" })
}

// Listed returns the resources that some zone lists.
func (s *Stored) Listed() (names []corev1.ResourceName) {
	for _, zone := range s.Zones {
		names = node.NamesOf(names, zone.Resources)
	}
	return names
}
