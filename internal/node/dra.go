package node

// DRADevice is a device that a DRA driver offers on this node. The topology manager does not align such devices.
type DRADevice struct {
	Driver string `json:"driver"`
	Pool   string `json:"pool"`
	Name   string `json:"name"`
	// Zones is empty if the device's ResourceSlice names no NUMA node.
	Zones []int `json:"zones,omitempty"`
	// Holders is empty for a free device. Containers and pods can share one.
	Holders []DRAHolder `json:"holders,omitempty"`
}

// DRAHolder is a container that has a DRA device.
type DRAHolder struct {
	Pod       PodName `json:"pod"`
	Container string  `json:"container"`
}
