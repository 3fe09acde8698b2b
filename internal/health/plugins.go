package health

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// IsPluginDead tells whether a node had devices of a resource, and has no healthy one now. The kubelet then lists the
// name at zero in the Node, though up to ten seconds late. isListed tells that the object's zones have the name.
func IsPluginDead(inventory *node.Inventory, name corev1.ResourceName, isListed bool) bool {
	isHealthy := func(kind node.DeviceKind) bool { return kind.Resource == name && kind.Healthy > 0 }
	offered, isInNode := node.LookUp(inventory.Allocatable, name)
	return node.IsExtended(name) && !slices.ContainsFunc(inventory.Devices, isHealthy) && (isListed || isInNode && offered == 0)
}

// DeadPlugins returns one finding for all of a node's, or none. listed has the names in the object's zones.
//
// A name also stays at zero in the Node after its plugin was removed on purpose, and some plugins offer devices that a
// machine does not have. So it is a failure only for a resource that is in served, or that a pod here asks for.
func DeadPlugins(inventory *node.Inventory, listed, served []corev1.ResourceName) []Finding {
	names := slices.Clone(listed)
	for _, amount := range inventory.Allocatable {
		names = append(names, amount.Name)
	}
	slices.Sort(names)
	var dead []string
	isFailure := false
	for _, name := range slices.Compact(names) {
		if !IsPluginDead(inventory, name, slices.Contains(listed, name)) {
			continue
		}
		asksForIt := func(t node.AssignedPod) bool {
			return t.Pod != nil && node.AmountOf(t.Pod.Requests(), name) > 0 && !slices.Contains(t.Pod.ServedByDRA, name)
		}
		dead = append(dead, string(name))
		isFailure = isFailure || slices.Contains(served, name) || slices.ContainsFunc(inventory.AssignedPods, asksForIt)
	}
	if len(dead) == 0 {
		return nil
	}
	return []Finding{{DeadDevicePlugin, isFailure, DeadPluginDetail(strings.Join(dead, ", "))}}
}

// DeadPluginDetail says that the plugin of a resource is dead.
func DeadPluginDetail[T ~string](resource T) string {
	return "the device plugin of " + string(resource) + " is not running, or has no healthy device"
}
