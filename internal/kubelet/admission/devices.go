package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// deviceKindsOf returns the indexes in Inventory.Devices that are of one resource.
func (n *Node) deviceKindsOf(name corev1.ResourceName) []int {
	kinds := make([]int, 0, len(n.Devices))
	for i, kind := range n.Devices {
		if kind.Resource == name {
			kinds = append(kinds, i)
		}
	}
	return kinds
}

// devicesOn counts the devices of a resource that are close to some zones, free or not.
func (n *Node) devicesOn(zones node.ZoneSet, name corev1.ResourceName) (total int64) {
	for _, kind := range n.Devices {
		if kind.Zones&zones != 0 && kind.Resource == name {
			total += kind.Total
		}
	}
	return total
}

// deviceHints returns the device manager's hints. A device on two zones counts in either, and one on no zone counts
// nowhere.
func (a *attempt) deviceHints(wanted node.Request) hints {
	h := hints{resource: wanted.Name, zones: a.zones, open: a.zones}
	kinds := a.deviceKindsOf(wanted.Name)
	var withDevices node.ZoneSet
	for _, i := range kinds {
		withDevices |= a.Devices[i].Zones
		if a.reusableDevices[i] > 0 {
			h.tiedTo |= a.Devices[i].Zones
		}
	}
	// The change matters only for hints that are not preferred, or for a request of zero devices. Any other preferred
	// hint has only zones with such devices anyway.
	if withDevices != a.zones && (a.policy == node.BestEffort || wanted.Count == 0) && a.has(hintsOnDeviceZones) {
		h.zones = withDevices
		h.open = withDevices
	}
	h.hadRoom = func(zones node.ZoneSet) bool { return a.devicesOn(zones, wanted.Name) >= wanted.Count }
	h.hasRoom = func(zones node.ZoneSet) bool {
		var free int64
		for _, i := range kinds {
			if on := a.Devices[i].Zones; on&zones != 0 {
				free += a.free.Devices[i] + a.reusableDevices[i]
			} else if on != 0 && a.reusableDevices[i] > 0 {
				return false
			}
		}
		return free >= wanted.Count
	}
	return h
}

// allocateDevices takes reusable devices first, then those on the given zones, then any.
func (a *attempt) allocateDevices(container int, wanted node.Request, zones node.ZoneSet, placement *Placement) *Rejection {
	if free := a.freeOn(a.zones, wanted.Name); free < wanted.Count {
		return rejectOnNode(UnexpectedAdmissionError, "the device manager has too few healthy devices left on the whole node", wanted, free)
	}
	kinds := a.deviceKindsOf(wanted.Name)
	aligned := slices.DeleteFunc(slices.Clone(kinds), func(i int) bool { return a.Devices[i].Zones&zones == 0 })
	d := deviceChoice{attempt: a, resource: wanted.Name, needed: wanted.Count, taken: make([]int64, len(a.Devices))}
	// The choice of devices matters only if it can change the hints for a later container.
	d.followsChoices = a.policy != node.TopologyNone && !a.skipsZones && a.scope == node.ContainerScope &&
		a.isWantedAfter(container, wanted.Name)
	d.from(a.reusableDevices, kinds)
	d.from(a.free.Devices, aligned)
	d.from(a.free.Devices, kinds)

	// If an earlier container's devices were left to chance, then so is which devices remain for this one.
	byChance := a.chanceZones[wanted.Name]
	placed := DevicePlacement{Resource: wanted.Name, Count: wanted.Count, Zones: byChance, ByChance: byChance != 0}
	for _, i := range kinds {
		if d.taken[i] > 0 {
			placed.Zones |= a.Devices[i].Zones
		}
		if a.isInit(container) {
			a.reusableDevices[i] += d.taken[i]
		}
	}
	placement.Devices = append(placement.Devices, placed)
	return nil
}

// deviceChoice is the choice of one container's devices of one resource, while it is under way.
type deviceChoice struct {
	*attempt
	resource       corev1.ResourceName
	needed         int64
	taken          []int64
	followsChoices bool
}

// from takes what is still needed from some kinds of devices. If they have more than that, the plugin or chance picks
// among them.
func (d *deviceChoice) from(left []int64, kinds []int) {
	var rest, choices int64
	var zones node.ZoneSet
	for _, i := range kinds {
		if left[i] > 0 {
			rest += left[i]
			zones |= d.Devices[i].Zones
			choices++
		}
	}
	if choices > 1 && d.needed > 0 && d.needed < rest && !d.followsChoices {
		if d.chanceZones == nil {
			d.chanceZones = map[corev1.ResourceName]node.ZoneSet{}
		}
		d.chanceZones[d.resource] |= zones
	}
	for _, i := range kinds {
		rest -= left[i]
		count := min(left[i], d.needed)
		if d.followsChoices {
			least := max(0, d.needed-rest)
			count -= d.choose(count-least+1, "chance: which devices of "+string(d.resource)+" the kubelet or the plugin picks")
		}
		left[i] -= count
		d.needed -= count
		d.taken[i] += count
	}
}
