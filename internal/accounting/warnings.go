package accounting

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

func (r *Report) warnings(s *ledger.Statement, strays []node.ZoneDevice) []string {
	var warnings []string
	for _, pod := range r.Pods {
		if pod.IsOverdue(r.Reading.At) {
			warnings = append(warnings, fmt.Sprintf("pod %s has been in doubt for over %s: %s", pod.Name, ledger.OverdueAfter, pod.Doubt.Explain()))
		}
		if file, atRisk := r.unreadStateFile(pod.Object); atRisk {
			warnings = append(warnings, fmt.Sprintf("an init container of pod %s may hold resources that are published as free: %s cannot be read from the kubelet's directory", pod.Name, file))
		}
	}
	if len(s.LeakedCPUs) > 0 && r.Reading.At.Sub(s.LeakedSince) >= ledger.OverdueAfter {
		warnings = append(warnings, LeakWarning(s.LeakedCPUs)+". "+LeakRemedy)
	}
	var beyond []int
	for _, zone := range r.Reading.Machine.Zones {
		if zone.ID >= maxZones {
			beyond = append(beyond, zone.ID)
		}
	}
	if len(beyond) > 0 {
		warnings = append(warnings, fmt.Sprintf("zones %s are left out: neither the kubelet nor the scheduler can use an id of %d or above", cpulist.Format(beyond), maxZones))
	}
	for _, stray := range strays {
		warnings = append(warnings, fmt.Sprintf("devices of %s on zone %d are skipped: there is no such zone", stray.Resource, stray.Zone))
	}
	slices.Sort(warnings)
	return warnings
}

// LeakRemedy is the only way to give the CPU manager its leaked CPUs back.
const LeakRemedy = "Drain the node, stop the kubelet, remove its file " + string(node.CPUFile) + " and start it again."

// LeakWarning describes CPUs that have leaked.
func LeakWarning(cpus []int) string {
	return fmt.Sprintf("CPUs %s have leaked and are not offered: the CPU manager has them neither in its shared pool nor assigned", cpulist.Format(cpus))
}

// AtRisk returns the pods whose init containers may hold more than is counted, for want of a state file.
func (r *Report) AtRisk() []node.PodName {
	var names []node.PodName
	for _, pod := range r.Pods {
		if _, atRisk := r.unreadStateFile(pod.Object); atRisk {
			names = append(names, pod.Name)
		}
	}
	return names
}

// unreadStateFile names a state file that was never read, and would show more than List does of the pod.
func (r *Report) unreadStateFile(pod *node.Pod) (node.StateFile, bool) {
	if pod == nil || !pod.MayHold() || !slices.ContainsFunc(pod.Containers, func(c node.Container) bool { return c.Role == node.Init }) {
		return "", false
	}
	state := r.Reading.State
	// The CPU manager may give the app other CPUs than the init container's, so even a small one can hide some.
	pinsInit := func(c node.Container) bool { return c.Role == node.Init && pod.PinnedCPUs(c) > 0 }
	if !state.Has(node.CPUFile) && !r.CPUManagerOff && slices.ContainsFunc(pod.Containers, pinsInit) {
		return node.CPUFile, true
	}
	// Memory returns when the app starts. CPUs and devices do not.
	if !state.Has(node.MemoryFile) && !r.MemoryManagerOff && pod.Phase == corev1.PodPending && initExceedsApps(pod, pod.PinnedMemory) {
		return node.MemoryFile, true
	}
	for _, container := range pod.Containers {
		for _, request := range container.Extended {
			count := func(c node.Container) int64 {
				if i := slices.IndexFunc(c.Extended, func(e node.Request) bool { return e.Name == request.Name }); i >= 0 {
					return c.Extended[i].Count
				}
				return 0
			}
			if !state.Has(node.DeviceFile) && initExceedsApps(pod, count) {
				return node.DeviceFile, true
			}
		}
	}
	return "", false
}

// initExceedsApps tells whether an init container takes more of something than the app containers together.
func initExceedsApps(pod *node.Pod, amount func(node.Container) int64) bool {
	var largestInit, apps int64
	for _, container := range pod.Containers {
		switch container.Role {
		case node.Init:
			largestInit = max(largestInit, amount(container))
		case node.App:
			apps += amount(container)
		case node.Sidecar:
			// One that starts before an init container cannot reuse what that held.
		}
	}
	return largestInit > apps
}
