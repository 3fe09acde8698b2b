package accounting

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

func warnings(r *node.Report, s *ledger.Statement) []string {
	var warnings []string
	for _, pod := range r.Pods {
		if pod.IsOverdue(r.Reading.At) {
			warnings = append(warnings,
				fmt.Sprintf("pod %s has been in doubt for over %s: %s", pod.Name, node.OverdueAfter, pod.Doubt.Explain()))
		}
		if file, atRisk := unreadStateFile(r, pod.Object); atRisk {
			warnings = append(warnings, fmt.Sprintf("an init container of pod %s may hold resources that are published as free: "+
				"%s cannot be read from the kubelet's directory", pod.Name, file))
		}
	}
	if len(s.LeakedCPUs) > 0 && r.Reading.At.Sub(s.LeakedSince) >= node.OverdueAfter {
		warnings = append(warnings, node.LeakWarning(s.LeakedCPUs)+". "+node.LeakRemedy)
	}
	var beyond []int
	for _, zone := range r.Reading.Machine.Zones {
		if zone.ID >= node.MaxZones {
			beyond = append(beyond, zone.ID)
		}
	}
	if len(beyond) > 0 {
		warnings = append(warnings, fmt.Sprintf("zones %s are left out: neither the kubelet nor the scheduler can use an id of %d or above",
			cpulist.Format(beyond), node.MaxZones))
	}
	for _, pool := range s.Allocatable.Devices {
		for _, zone := range pool.Zones {
			if zone != node.NoZone && !r.Inventory.IsZone(zone) {
				warnings = append(warnings, fmt.Sprintf("devices of %s on zone %d are skipped: there is no such zone", pool.Resource, zone))
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// AtRisk returns the pods whose init containers may hold more than is counted, for want of a state file.
func AtRisk(r *node.Report) []node.PodName {
	var names []node.PodName
	for _, pod := range r.Pods {
		if _, atRisk := unreadStateFile(r, pod.Object); atRisk {
			names = append(names, pod.Name)
		}
	}
	return names
}

// unreadStateFile names a state file that was never read, and would show more than List does of the pod.
func unreadStateFile(r *node.Report, pod *node.Pod) (node.StateFile, bool) {
	if pod == nil || pod.Finished() {
		return "", false
	}
	for _, c := range pod.Containers {
		if c.Role != node.Init {
			continue
		}
		for _, request := range r.Inventory.Pinned(pod, c) {
			if file, hides := hiddenBy(pod, request); hides && !r.Reading.State.Has(file) {
				return file, true
			}
		}
	}
	return "", false
}

// hiddenBy tells whether an init container's request can hold more than List shows, and which file then records it.
func hiddenBy(pod *node.Pod, request node.Request) (file node.StateFile, hides bool) {
	// A sidecar does not count, since one that starts before an init container cannot reuse what that held.
	var reused int64
	for _, c := range pod.Containers {
		if c.Role == node.App {
			reused += node.AmountOf(c.Requests(), request.Name)
		}
	}
	switch {
	case request.Name == corev1.ResourceCPU:
		// The CPU manager may give the app other CPUs than the init container's, so even a small one can hide some.
		return node.CPUFile, true
	case node.IsMemory(request.Name):
		// Memory returns when the app starts. CPUs and devices do not.
		return node.MemoryFile, request.Count > reused && pod.Phase == corev1.PodPending
	}
	return node.DeviceFile, request.Count > reused
}
