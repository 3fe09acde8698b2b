package accounting

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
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
func AtRisk(in Input) []node.PodName {
	var names []node.PodName
	for _, pod := range in.Reading.Objects {
		if _, atRisk := unreadEvidence(in, &pod); atRisk {
			names = append(names, pod.Name)
		}
	}
	return names
}

// unreadEvidence names a state file that was not read and would show more than List does of the pod.
func unreadEvidence(in Input, pod *node.Pod) (node.StateFile, bool) {
	if pod == nil || !pod.MayHideHoldings() {
		return "", false
	}
	state := in.Reading.State
	// The CPU manager may give the app other CPUs than the init container's, so even a small one can hide some.
	pinsInit := func(c node.Container) bool { return c.Role == node.Init && pod.PinnedCPUs(c) > 0 }
	if !state.Has(node.CPUFile) && !in.Verdict.CPUOff && slices.ContainsFunc(pod.Containers, pinsInit) {
		return node.CPUFile, true
	}
	// Memory returns when the app starts. CPUs and devices do not.
	if !state.Has(node.MemoryFile) && !in.Verdict.MemoryOff && pod.Phase == corev1.PodPending && initExceedsApps(pod, pod.PinnedMemory) {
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
