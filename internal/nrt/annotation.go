package nrt

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// unknownGroups tells KAI that a pod's memory groups are not known.
const unknownGroups = "null"

// Annotations returns the values that one of the report's pods should have for KAI.
// Where nothing is to change, they are the ones that it has.
func Annotations(report *node.Report, pod node.ReportedPod) node.Annotations {
	if pod.Object == nil {
		return node.Annotations{}
	}
	wanted := pod.Object.Metadata.Annotations
	if !pod.Live() || !report.Reading.TrustsPodObjects() {
		return wanted
	}
	if pod.Doubt == node.NoDoubt {
		wanted.Placement = spellPlacement(report.Charges(pod))
		if pod.Object.Guaranteed {
			wanted.MemoryGroups = spellMemoryGroups(report.Inventory, report.Share(pod).Memory)
		}
		return wanted
	}
	// KAI predicts the zones of a pod without annotations. That is better than an annotation for half of an admission.
	if pod.Doubt == node.AwaitsAdmission || pod.Doubt == node.NotInStateFiles && !pod.Object.HasStarted() {
		return wanted
	}
	// The pod may hold more than is known, so what its annotation says is never cut down.
	wanted.Placement = spellPlacement(append(report.Charges(pod), readPlacement(report, wanted.Placement)...))
	if pod.Object.Guaranteed {
		wanted.MemoryGroups = cmp.Or(wanted.MemoryGroups, unknownGroups)
	}
	return wanted
}

type zoneAmounts struct {
	Zone   string              `json:"zone"`
	Amount corev1.ResourceList `json:"amount"`
}

// spellPlacement returns the value of the placement annotation. Of two charges for the same zone and resource it takes
// the larger. It returns "" if there are none, since KAI logs an empty list as malformed.
func spellPlacement(charges []node.Charge) string {
	if len(charges) == 0 {
		return ""
	}
	slices.SortFunc(charges, func(a, b node.Charge) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Amount, b.Amount))
	})
	var zones []zoneAmounts
	for i, charge := range charges {
		if i == 0 || charge.Zone != charges[i-1].Zone {
			zones = append(zones, zoneAmounts{ZoneName(charge.Zone), corev1.ResourceList{}})
		}
		zones[len(zones)-1].Amount[charge.Resource] = decimal(charge.Amount)
	}
	encoded, _ := json.Marshal(zones) // Strings and quantities always encode.
	return string(encoded)
}

// readPlacement decodes a placement annotation. It leaves out what the zones do not list, since KAI drops the whole
// annotation for one unknown zone.
func readPlacement(report *node.Report, value string) []node.Charge {
	var zones []zoneAmounts
	if err := json.Unmarshal([]byte(value), &zones); err != nil {
		return nil
	}
	var charges []node.Charge
	for _, zone := range zones {
		id := zoneID(zone.Zone)
		for name, amount := range zone.Amount {
			if report.Inventory.IsZone(id) && report.Zones[id].Lists(name) && amount.Value() > 0 {
				charges = append(charges, node.Charge{Zone: id, Resource: name, Amount: amount.Value()})
			}
		}
	}
	return charges
}

// spellMemoryGroups returns the value of the memory groups annotation. It includes a block of zero bytes, since even
// that ties its zones together.
func spellMemoryGroups(inventory *node.Inventory, blocks []node.MemoryShare) string {
	type group struct {
		MemoryNodes []string            `json:"memoryNodes"`
		Amount      corev1.ResourceList `json:"amount"`
	}
	amounts := map[node.ZoneSet]corev1.ResourceList{}
	for _, block := range blocks {
		if amounts[block.Zones] == nil {
			amounts[block.Zones] = corev1.ResourceList{}
		}
		name := inventory.Memory[block.Kind].Resource
		before := amounts[block.Zones][name]
		amounts[block.Zones][name] = decimal(before.Value() + block.Bytes)
	}
	groups := []group{}
	for _, zones := range slices.SortedFunc(maps.Keys(amounts), func(a, b node.ZoneSet) int { return slices.Compare(a.IDs(), b.IDs()) }) {
		groups = append(groups, group{ZoneNames(zones), amounts[zones]})
	}
	encoded, _ := json.Marshal(groups)
	return string(encoded)
}

func decimal(amount int64) resource.Quantity {
	return *resource.NewQuantity(amount, resource.DecimalSI)
}
