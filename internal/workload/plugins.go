package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// pluginsRegisterWithin is how long after the kubelet's start a device plugin may still be on its way. It usually takes
// 3 s, and the Node's status follows within 10 s.
const pluginsRegisterWithin = time.Minute

// AwaitedPlugins returns the resources whose device plugins decide whether a pod fits, and may be about to register.
//
// Just after a restart the kubelet has no devices, while its Node may still list them. Nothing then tells a plugin that
// is on its way from a dead one, or from a resource that needs none.
func AwaitedPlugins(report *node.Report, pod *node.Pod) (names []corev1.ResourceName) {
	if !report.KubeletIsRestarting && report.Reading.At.Sub(report.Reading.KubeletStarted) >= pluginsRegisterWithin {
		return nil
	}
	for _, request := range pod.Requests() {
		isHealthy := func(kind node.DeviceKind) bool { return kind.Resource == request.Name && kind.Healthy > 0 }
		if node.IsExtended(request.Name) && request.Count > 0 && !slices.ContainsFunc(report.Inventory.Devices, isHealthy) {
			names = append(names, request.Name)
		}
	}
	// The kubelet asks no plugin for a resource that DRA serves, so this is the pod as if the plugins had given all.
	served := *pod
	served.ServedByDRA = slices.Concat(pod.ServedByDRA, names)
	if admission.New(report.Inventory).Judge(&served).Verdict == admission.Rejected {
		return nil
	}
	return names
}
