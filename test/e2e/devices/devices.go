// Package devices lists the pretend devices of the real node.
package devices

// The resources that the plugin serves.
const (
	NIC      = "example.com/nic"
	Dual     = "example.com/dual"
	Zoneless = "example.com/zoneless"
	Stray    = "example.com/stray"
)

// Zones gives the NUMA zones of each device, by resource and id.
var Zones = map[string]map[string][]int64{
	NIC:      {"nic0a": {0}, "nic0b": {0}, "nic1a": {1}, "nic1b": {1}},
	Dual:     {"dual0": {0, 1}, "dual1": {0, 1}},
	Zoneless: {"zoneless0": nil, "zoneless1": nil},
}

// On returns the devices of the node with some number of zones. With four, zone 2 has no NIC, and one device names a
// zone that does not exist.
func On(zones int) map[string]map[string][]int64 {
	if zones < 4 {
		return Zones
	}
	return map[string]map[string][]int64{
		NIC:      {"nic0a": {0}, "nic0b": {0}, "nic1a": {1}, "nic3a": {3}, "nic3b": {3}},
		Dual:     {"dual0": {0, 1}, "dual1": {2, 3}},
		Zoneless: Zones[Zoneless],
		Stray:    {"stray0": {-1}, "stray1": {-1}},
	}
}
