package node

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Devices is a set of devices. Its pools are in order of resource and zones, and are never modified.
type Devices []DevicePool

// DevicePool is the devices of one resource that are on the same zones. The kubelet treats them alike.
// A node may have tens of thousands of devices, and has few pools.
type DevicePool struct {
	Resource corev1.ResourceName
	// Zones and IDs are sorted. Devices without topology have the one zone NoZone.
	Zones []int
	IDs   []string
}

// Device is one device on one zone, as the kubelet and snapshots spell it. A device on two zones appears twice.
type Device struct {
	Resource corev1.ResourceName `json:"resource"`
	ID       string              `json:"id"`
	Zone     int                 `json:"zone"`
}

// PoolDevices groups entries into pools. It sorts the given slice in place.
func PoolDevices(entries []Device) Devices {
	slices.SortFunc(entries, compareDevices)
	entries = slices.Compact(entries)
	var pools Devices
	var zones []int
	for i, entry := range entries {
		zones = append(zones, entry.Zone)
		if i+1 < len(entries) && entries[i+1].ID == entry.ID && entries[i+1].Resource == entry.Resource {
			continue
		}
		at, exists := slices.BinarySearchFunc(pools, DevicePool{Resource: entry.Resource, Zones: zones}, comparePools)
		if !exists {
			pools = slices.Insert(pools, at, DevicePool{Resource: entry.Resource, Zones: slices.Clone(zones)})
		}
		pools[at].IDs = append(pools[at].IDs, entry.ID)
		zones = zones[:0]
	}
	return pools
}

func compareDevices(a, b Device) int {
	if a.Resource != b.Resource {
		return cmp.Compare(a.Resource, b.Resource)
	}
	return cmp.Or(strings.Compare(a.ID, b.ID), cmp.Compare(a.Zone, b.Zone))
}

func comparePools(a, b DevicePool) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), slices.Compare(a.Zones, b.Zones))
}

// Entries returns each device once for each of its zones, in order of resource, id and zone.
func (d Devices) Entries() []Device {
	var entries []Device
	for _, pool := range d {
		for _, id := range pool.IDs {
			for _, zone := range pool.Zones {
				entries = append(entries, Device{pool.Resource, id, zone})
			}
		}
	}
	slices.SortFunc(entries, compareDevices)
	return entries
}

// Compare orders sets by their pools.
func (d Devices) Compare(other Devices) int {
	return slices.CompareFunc(d, other, func(a, b DevicePool) int {
		return cmp.Or(comparePools(a, b), slices.Compare(a.IDs, b.IDs))
	})
}

// Union returns the devices that are in either set.
func (d Devices) Union(other Devices) Devices {
	if len(d) == 0 {
		return other
	}
	if len(other) == 0 || d.Compare(other) == 0 {
		return d
	}
	return PoolDevices(append(d.Entries(), other.Entries()...))
}

// Find returns the index of a device's pool, and of its id in that pool.
func (d Devices) Find(resource corev1.ResourceName, id string) (pool, index int, found bool) {
	for pool := range d {
		if d[pool].Resource != resource {
			continue
		}
		if index, found := slices.BinarySearchFunc(d[pool].IDs, id, strings.Compare); found {
			return pool, index, true
		}
	}
	return 0, 0, false
}

// MarshalJSON writes the entries, which are the stored format.
func (d Devices) MarshalJSON() ([]byte, error) {
	return json.Marshal(d.Entries())
}

// UnmarshalJSON reads entries in any order.
func (d *Devices) UnmarshalJSON(content []byte) error {
	var entries []Device
	err := json.Unmarshal(content, &entries)
	*d = PoolDevices(entries)
	return err
}
