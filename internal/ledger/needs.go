package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// need is one thing that the kubelet is expected to pin for a container.
type need struct {
	container string
	isInit    bool
	resource  corev1.ResourceName
	// file is the state file of the manager that pins it.
	file node.StateFile
}

// managers is the state of the kubelet's resource managers.
type managers struct {
	// cpuOff and memoryOff tell which are known to pin nothing.
	cpuOff, memoryOff bool
	// areStarting tells that List may show pods without their holdings.
	areStarting bool
}

func needsOf(pod *node.Pod, m managers) []need {
	var needs []need
	pinsContainers := len(pod.PodLevel) == 0
	for _, c := range pod.Containers {
		isInit := c.Role == node.Init
		if pinsContainers && !m.cpuOff && pod.PinnedCPUs(c) > 0 {
			needs = append(needs, need{c.Name, isInit, corev1.ResourceCPU, node.CPUFile})
		}
		// The app containers take over an init container's memory, so its entry may rightly be empty.
		if pinsContainers && !m.memoryOff && pod.PinnedMemory(c) > 0 && !isInit {
			needs = append(needs, need{c.Name, isInit, corev1.ResourceMemory, node.MemoryFile})
		}
		for _, request := range c.Extended {
			if request.Count > 0 && !slices.Contains(pod.ServedByDRA, request.Name) {
				needs = append(needs, need{c.Name, isInit, request.Name, node.DeviceFile})
			}
		}
	}
	return needs
}

// isMetBy compares no amounts: each manager assigns to a container in one step, and a resize changes the request first.
func (n need) isMetBy(holdings []Holding) bool {
	return slices.ContainsFunc(holdings, func(h Holding) bool {
		if h.Container != n.container {
			return false
		}
		if n.file == node.DeviceFile {
			return slices.ContainsFunc(h.Devices, func(d node.DevicePool) bool { return d.Resource == n.resource })
		}
		return showsPartOf(n.file, []Holding{h})
	})
}

// showsPartOf tells whether the holdings include anything of the kind that a state file records.
func showsPartOf(file node.StateFile, holdings []Holding) bool {
	return slices.ContainsFunc(holdings, func(h Holding) bool {
		return file == node.CPUFile && len(h.CPUs) > 0 || file == node.MemoryFile && len(h.Memory) > 0 || file == node.DeviceFile && len(h.Devices) > 0
	})
}
