package admission

import (
	"fmt"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// These reasons come from the pod's annotation node.RequireAlignmentAnnotation, and never appear in a pod's status.
const (
	// AlignmentRequired means that the kubelet would admit the pod, but would not align it.
	AlignmentRequired Reason = "AlignmentRequired"
	// InvalidAnnotation means that the value is no boolean. Such a pod fits nowhere, since its author may have meant true.
	InvalidAnnotation Reason = "InvalidAnnotation"
)

const admittedUnaligned = "the kubelet would admit the pod unaligned, which its annotation " +
	node.RequireAlignmentAnnotation + " forbids: "

// checkAnnotation refuses a pod whose annotation cannot be read.
func (a *attempt) checkAnnotation() *Rejection {
	if a.pod.InvalidAlignment == "" {
		return nil
	}
	const format = "the pod's annotation %s is %.100q, which is no boolean: set it to \"true\" or \"false\""
	return &Rejection{Reason: InvalidAnnotation, Detail: fmt.Sprintf(format, node.RequireAlignmentAnnotation, a.pod.InvalidAlignment)}
}

// noteMisalignment records that best-effort has found no preferred hint, which is where restricted rejects a pod.
// The admission goes on, so that a reason of the kubelet's own comes first.
func (a *attempt) noteMisalignment(wanted []node.Request, explain func() string) {
	if a.requiresAlignment && !a.isMisaligned {
		a.misalignment = a.reject(AlignmentRequired, wanted, func() string { return admittedUnaligned + explain() })
	}
	a.isMisaligned = true
}

// checkRequiredAlignment refuses a pod that the kubelet has admitted, if the pod requires an alignment that it did not get.
func (a *attempt) checkRequiredAlignment() *Rejection {
	if !a.requiresAlignment || a.zones.Count() <= 1 {
		return nil
	}
	// A node whose managers are off spreads a Guaranteed pod over its zones too, so what they pin here does not decide.
	hasCPUsOrMemory := a.pod.Guaranteed && len(a.managedPod().PodLevel) == 0
	if a.policy == node.TopologyNone && (hasCPUsOrMemory || a.Aligns(a.pod)) {
		return &Rejection{
			Reason: AlignmentRequired, Detail: admittedUnaligned + "the topology manager's policy is none, which aligns nothing",
		}
	}
	if a.skipsZones {
		a.cannotFollow(tooManyWays)
	}
	return a.misalignment
}

// withoutAnnotation returns the pod as the kubelet sees it.
func withoutAnnotation(pod *node.Pod) *node.Pod {
	if !pod.RequiresAlignment && pod.InvalidAlignment == "" {
		return pod
	}
	plain := *pod
	plain.RequiresAlignment = false
	plain.InvalidAlignment = ""
	return &plain
}
