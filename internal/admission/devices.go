package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// poolsOf returns the indexes of a resource's pools.
func (n *Node) poolsOf(name corev1.ResourceName) (pools []int) {
	for i, pool := range n.Devices {
		if pool.Resource == name {
			pools = append(pools, i)
		}
	}
	return pools
}

// deviceHints counts a device on two zones in either. One on no zone counts nowhere.
func (v *vacancy) deviceHints(wanted node.Request) hints {
	h := hints{resource: wanted.Name, zones: v.node.Zones, open: v.node.Zones}
	pools := v.node.poolsOf(wanted.Name)
	for _, i := range pools {
		if v.reusableDevices[i] > 0 {
			h.tiedTo |= v.node.Devices[i].Zones
		}
	}
	h.hadRoom = func(zones ZoneSet) bool {
		var total int64
		for _, i := range pools {
			if pool := v.node.Devices[i]; pool.Zones&zones != 0 {
				total += pool.Total
			}
		}
		return total >= wanted.Count
	}
	h.hasRoom = func(zones ZoneSet) bool {
		var free int64
		for _, i := range pools {
			if on := v.node.Devices[i].Zones; on&zones != 0 {
				free += v.devices[i] + v.reusableDevices[i]
			} else if on != 0 && v.reusableDevices[i] > 0 {
				return false
			}
		}
		return free >= wanted.Count
	}
	return h
}

// allocateDevices takes reusable devices first, then those on the given zones, then any.
func (a *attempt) allocateDevices(container int, wanted node.Request, zones ZoneSet, placement *Placement) *Rejection {
	if wanted.Count <= 0 {
		return nil
	}
	if free := a.freeOn(a.node.Zones, wanted.Name); free < wanted.Count {
		return rejectOnNode(UnexpectedAdmissionError, "the device manager has too few healthy devices left on the whole node", wanted, free)
	}
	pools := a.node.poolsOf(wanted.Name)
	aligned := slices.DeleteFunc(slices.Clone(pools), func(i int) bool { return a.node.Devices[i].Zones&zones == 0 })
	d := draw{attempt: a, resource: wanted.Name, needed: wanted.Count, taken: map[int]int64{}, followsChoices: a.choiceMatters(container, wanted.Name)}
	d.from(a.reusableDevices, pools)
	d.from(a.devices, aligned)
	d.from(a.devices, pools)

	// Once one choice was left open, so is what remains for the later containers.
	placed := DevicePlacement{Resource: wanted.Name, Count: wanted.Count, Zones: a.chanceZones[wanted.Name], ByChance: a.chanceZones[wanted.Name] != 0}
	for i, count := range d.taken {
		if placed.Zones |= a.node.Devices[i].Zones; a.pod.Containers[container].Role == node.Init {
			a.reusableDevices[i] += count
		}
	}
	placement.Devices = append(placement.Devices, placed)
	return nil
}

// choiceMatters tells whether the devices that a container gets can change the hints for a later one.
func (a *attempt) choiceMatters(container int, name corev1.ResourceName) bool {
	return a.policy != node.TopologyNone && a.scope == node.ContainerScope && slices.ContainsFunc(a.pod.Containers[container+1:], func(c node.Container) bool {
		_, isRequested := lookUp(c.Extended, name)
		return isRequested
	})
}

// draw takes devices for one container.
type draw struct {
	*attempt
	resource       corev1.ResourceName
	needed         int64
	taken          map[int]int64
	followsChoices bool
}

// from takes what is still needed from some pools. Where they have more, the plugin or chance picks among them.
func (d *draw) from(stock []int64, pools []int) {
	pools = slices.DeleteFunc(slices.Clone(pools), func(i int) bool { return stock[i] == 0 })
	var rest int64
	var zones ZoneSet
	for _, i := range pools {
		rest, zones = rest+stock[i], zones|d.node.Devices[i].Zones
	}
	if len(pools) > 1 && d.needed > 0 && d.needed < rest && !d.followsChoices {
		if d.chanceZones == nil {
			d.chanceZones = map[corev1.ResourceName]ZoneSet{}
		}
		d.chanceZones[d.resource] |= zones
	}
	for _, i := range pools {
		rest -= stock[i]
		count := min(stock[i], d.needed)
		if least := max(0, d.needed-rest); d.followsChoices {
			count -= d.choose(count-least+1, "chance: which devices of "+string(d.resource)+" the kubelet or the plugin picks")
		}
		if count > 0 {
			stock[i], d.needed, d.taken[i] = stock[i]-count, d.needed-count, d.taken[i]+count
		}
	}
}
