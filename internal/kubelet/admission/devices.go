package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// stocksOf returns the indexes of a resource's devices in the inventory.
func (n *Node) stocksOf(name corev1.ResourceName) []int {
	stocks := make([]int, 0, len(n.Devices))
	for i, stock := range n.Devices {
		if stock.Resource == name {
			stocks = append(stocks, i)
		}
	}
	return stocks
}

// devicesOn counts the devices of a resource that are close to some zones, free or not.
func (n *Node) devicesOn(zones node.ZoneSet, name corev1.ResourceName) (total int64) {
	for _, stock := range n.Devices {
		if stock.Zones&zones != 0 && stock.Resource == name {
			total += stock.Total
		}
	}
	return total
}

// deviceHints counts a device on two zones in either. One on no zone counts nowhere.
func (a *attempt) deviceHints(wanted node.Request) hints {
	h := hints{resource: wanted.Name, zones: a.zones, open: a.zones}
	stocks := a.stocksOf(wanted.Name)
	var withDevices node.ZoneSet
	for _, i := range stocks {
		withDevices |= a.Devices[i].Zones
		if a.reusableDevices[i] > 0 {
			h.tiedTo |= a.Devices[i].Zones
		}
	}
	// A preferred hint for one device or more has no zone without such devices anyway.
	if withDevices != a.zones && (a.policy == node.BestEffort || wanted.Count == 0) && a.has(hintsOnDeviceZones) {
		h.zones = withDevices
		h.open = withDevices
	}
	h.hadRoom = func(zones node.ZoneSet) bool { return a.devicesOn(zones, wanted.Name) >= wanted.Count }
	h.hasRoom = func(zones node.ZoneSet) bool {
		var free int64
		for _, i := range stocks {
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
	stocks := a.stocksOf(wanted.Name)
	aligned := slices.DeleteFunc(slices.Clone(stocks), func(i int) bool { return a.Devices[i].Zones&zones == 0 })
	d := draw{attempt: a, resource: wanted.Name, needed: wanted.Count, taken: make([]int64, len(a.Devices))}
	// The choice of devices matters only if it can change the hints for a later container.
	d.followsChoices = a.policy != node.TopologyNone && !a.skipsZones && a.scope == node.ContainerScope && a.isWantedAfter(container, wanted.Name)
	d.from(a.reusableDevices, stocks)
	d.from(a.free.Devices, aligned)
	d.from(a.free.Devices, stocks)

	// Once one choice was left open, so is what remains for the later containers.
	byChance := a.chanceZones[wanted.Name]
	placed := DevicePlacement{Resource: wanted.Name, Count: wanted.Count, Zones: byChance, ByChance: byChance != 0}
	for _, i := range stocks {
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

// draw takes devices for one container.
type draw struct {
	*attempt
	resource       corev1.ResourceName
	needed         int64
	taken          []int64
	followsChoices bool
}

// from takes what is still needed from some stocks. Where they have more, the plugin or chance picks among them.
func (d *draw) from(left []int64, stocks []int) {
	var rest, choices int64
	var zones node.ZoneSet
	for _, i := range stocks {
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
	for _, i := range stocks {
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
