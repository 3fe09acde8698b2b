// Package devices lists the pretend devices of the real node.
package devices

// The resources that the plugin serves.
const (
	NIC      = "example.com/nic"
	Dual     = "example.com/dual"
	Zoneless = "example.com/zoneless"
)

// Zones gives the NUMA zones of each device, by resource and id.
var Zones = map[string]map[string][]int64{
	NIC:      {"nic0a": {0}, "nic0b": {0}, "nic1a": {1}, "nic1b": {1}},
	Dual:     {"dual0": {0, 1}, "dual1": {0, 1}},
	Zoneless: {"zoneless0": nil, "zoneless1": nil},
}
