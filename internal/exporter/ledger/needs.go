package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// need is one thing that the kubelet is expected to pin for a container.
type need struct {
	// shownBy has the containers whose holdings show that the kubelet has dealt with it.
	shownBy  []string
	isInit   bool
	resource corev1.ResourceName
	// file is the state file of the manager that pins it.
	file node.StateFile
}

func needsOf(pod *node.Pod, managers node.Managers) []need {
	var needs []need
	for _, c := range pod.Containers {
		for _, request := range managers.Pinned(pod, c) {
			n := need{shownBy: []string{c.Name}, isInit: c.Role == node.Init, resource: request.Name, file: fileOf(request.Name)}
			// The app containers come last and take over an init container's memory, so its entry may rightly be gone.
			if n.isInit && n.file == node.MemoryFile {
				n.shownBy = append(n.shownBy, appNames(pod)...)
			}
			if request.Count > 0 {
				needs = append(needs, n)
			}
		}
	}
	return needs
}

func appNames(pod *node.Pod) []string {
	var names []string
	for _, c := range pod.Containers {
		if c.Role == node.App {
			names = append(names, c.Name)
		}
	}
	return names
}

func fileOf(resource corev1.ResourceName) node.StateFile {
	switch {
	case resource == corev1.ResourceCPU:
		return node.CPUFile
	case node.IsMemory(resource):
		return node.MemoryFile
	}
	return node.DeviceFile
}

// areMet tells whether the holdings show all needs. It passes over an init container whose state file cannot be read,
// since nothing would ever show what that holds.
func areMet(needs []need, holdings []node.Holding, state node.State) bool {
	return !slices.ContainsFunc(needs, func(n need) bool {
		return !n.isMetBy(holdings) && (!n.isInit || state.Follows(n.file))
	})
}

// filesWillShow tells whether an admission with these needs is sure to bring a file event.
func filesWillShow(needs []need, state node.State) bool {
	lacksFile := func(n need) bool { return !state.Has(n.file) }
	return state.ShowsAdmissions() && len(needs) > 0 && !slices.ContainsFunc(needs, lacksFile)
}

// isMetBy tells whether the holdings show that the kubelet has served a need. It compares no amounts, since each manager
// serves a container in one step, and a resize changes the request before the holding.
func (n need) isMetBy(holdings []node.Holding) bool {
	return slices.ContainsFunc(holdings, func(h node.Holding) bool {
		if !slices.Contains(n.shownBy, h.Container) {
			return false
		}
		if n.file == node.DeviceFile {
			return slices.ContainsFunc(h.Devices, func(d node.DevicePool) bool { return d.Resource == n.resource })
		}
		return showsPartOf(n.file, []node.Holding{h})
	})
}

// showsPartOf tells whether the holdings include anything of the kind that a state file records.
func showsPartOf(file node.StateFile, holdings []node.Holding) bool {
	return slices.ContainsFunc(holdings, func(h node.Holding) bool {
		switch file {
		case node.CPUFile:
			return len(h.CPUs) > 0
		case node.MemoryFile:
			return len(h.Memory) > 0
		default:
			return len(h.Devices) > 0
		}
	})
}
