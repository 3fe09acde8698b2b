package node

import "slices"

// DRADevice is a device that a DRA driver offers on this node. The topology manager does not align such devices.
type DRADevice struct {
	DRAName
	// Zones is empty if the device's ResourceSlice names no NUMA node. The first is the device's own, and any others are
	// equally close to it.
	Zones []int `json:"zones,omitempty"`
	// Holders is empty for a free device. Containers and pods can share one.
	Holders []DRAHolder `json:"holders,omitempty"`
}

// DRAHolder is a container that has a DRA device.
type DRAHolder struct {
	Pod       PodName `json:"pod"`
	Container string  `json:"container"`
}

// DRAName identifies a DRA device.
type DRAName struct {
	Driver string `json:"driver"`
	Pool   string `json:"pool"`
	Name   string `json:"name"`
}

// DRAClaim is a DRA device in the kubelet's List.
type DRAClaim struct {
	DRAName
	Container string
}

// WithHolders returns a copy of the devices, with the listed containers that have each.
func WithHolders(offered []DRADevice, listed []PodResources) []DRADevice {
	holders := map[DRAName][]DRAHolder{}
	for _, pod := range listed {
		for _, claim := range pod.Claims {
			holders[claim.DRAName] = append(holders[claim.DRAName], DRAHolder{pod.Name, claim.Container})
		}
	}
	devices := slices.Clone(offered)
	for i := range devices {
		devices[i].Holders = holders[devices[i].DRAName]
	}
	return devices
}
