package accounting

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
)

func warningsOf(in Input, pods []Pod) []string {
	var warnings []string
	for _, pod := range pods {
		if pod.Lost {
			warnings = append(warnings, fmt.Sprintf("the kubelet has not listed pod %s for %s: its last known holdings stay charged, and the fingerprint cannot match", pod.Name, vetting.LostAfter))
		}
		if file, atRisk := unreadEvidence(in, pod.Object); atRisk {
			warnings = append(warnings, fmt.Sprintf("an init container of pod %s may hold resources that are published as free: %s cannot be read from the kubelet's directory", pod.Name, file))
		}
	}
	return warnings
}

// AtRisk returns the pods whose init containers may hold more than is counted, for want of a state file.
func AtRisk(in Input) []workload.Name {
	var names []workload.Name
	for _, pod := range in.Reading.Objects {
		if _, atRisk := unreadEvidence(in, &pod); atRisk {
			names = append(names, pod.Name)
		}
	}
	return names
}

// unreadEvidence names a state file that was not read and would show more than List does of the pod.
func unreadEvidence(in Input, pod *workload.Pod) (checkpoint.File, bool) {
	if pod == nil || !pod.MayHideHoldings() {
		return "", false
	}
	state := in.Reading.State
	// The CPU manager may give the app other CPUs than the init container's, so even a small one can hide some.
	pinsInit := func(c workload.Container) bool { return c.Role == workload.Init && pod.PinnedCPUs(c) > 0 }
	if !state.Has(checkpoint.CPUFile) && !in.Verdict.CPUOff && slices.ContainsFunc(pod.Containers, pinsInit) {
		return checkpoint.CPUFile, true
	}
	// Memory returns when the app starts. CPUs and devices do not.
	if !state.Has(checkpoint.MemoryFile) && !in.Verdict.MemoryOff && pod.Phase == corev1.PodPending && initExceedsApps(pod, pod.PinnedMemory) {
		return checkpoint.MemoryFile, true
	}
	for _, container := range pod.Containers {
		for _, request := range container.Extended {
			count := func(c workload.Container) int64 {
				if i := slices.IndexFunc(c.Extended, func(e workload.Extended) bool { return e.Name == request.Name }); i >= 0 {
					return c.Extended[i].Count
				}
				return 0
			}
			if !state.Has(checkpoint.DeviceFile) && initExceedsApps(pod, count) {
				return checkpoint.DeviceFile, true
			}
		}
	}
	return "", false
}

// initExceedsApps tells whether an init container takes more of something than the app containers together.
func initExceedsApps(pod *workload.Pod, amount func(workload.Container) int64) bool {
	var largestInit, apps int64
	for _, container := range pod.Containers {
		switch container.Role {
		case workload.Init:
			largestInit = max(largestInit, amount(container))
		case workload.App:
			apps += amount(container)
		case workload.Sidecar:
			// One that starts before an init container cannot reuse what that held.
		}
	}
	return largestInit > apps
}
