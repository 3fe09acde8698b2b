package survey

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// judge finds the cause for a node that the pod's own rules allow.
func (q question) judge(n *Node) {
	kubelet := q.kubelet(n.member)
	if absent := absentResource(kubelet, &q.trimmed); absent != "" {
		n.Finding = Finding{NodeFull, "the node has no " + string(absent), 1}
		return
	}
	outcome := explain.Describe(kubelet.Admit(&q.trimmed))
	if n.member.Object == nil && outcome.Verdict == admission.Admitted {
		n.Finding = Finding{Cause: NoObject, Detail: "the scheduler checks no zone here, so the kubelet may reject the pod"}
		return
	}
	n.Kubelet = outcome.Verdict
	n.Zones = outcome.Zones
	for _, rejection := range outcome.Rejections {
		n.Reasons = append(n.Reasons, rejection.Reason)
	}
	n.Finding = FindingOf(kubelet, &q.trimmed, outcome)
	if n.member.Object == nil {
		return
	}
	for _, caveat := range kubelet.Caveats(&q.trimmed) {
		q.notes[caveat] = true
	}
	if fault := q.faultOf(n.member, kubelet); fault.cause != "" {
		n.Cause = fault.cause
		n.Detail = fault.detail + ". By its numbers: " + n.Detail
		n.Pods = fault.pods
		return
	}
	n.Disagreement = disagreement(n.member.Object, kubelet, &q.trimmed, outcome)
}

// absentResource names an extended resource that the pod asks for and the Node lacks. No scheduler sends the pod there.
func absentResource(kubelet *admission.Node, pod *node.Pod) corev1.ResourceName {
	for _, request := range pod.Requests() {
		if len(kubelet.Allocatable) > 0 && node.IsExtended(request.Name) && request.Count > 0 && node.AmountOf(kubelet.Allocatable, request.Name) == 0 {
			return request.Name
		}
	}
	return ""
}

// FindingOf puts the outcome of a pod's admission into words.
func FindingOf(kubelet *admission.Node, pod *node.Pod, outcome explain.Outcome) Finding {
	switch {
	case outcome.Verdict == admission.Uncertain:
		return Finding{Cause: Uncertain, Detail: "it depends on " + strings.Join(outcome.DependsOn, ", and ")}
	case outcome.Verdict == admission.Admitted && !pod.Guaranteed && !kubelet.Aligns(pod):
		return Finding{Cause: NotAligned, Detail: "it fits, on shared CPUs and any memory"}
	case outcome.Verdict == admission.Admitted:
		return Finding{Fits, "it fits, " + outcome.Where(), float64(len(outcome.Zones))}
	}
	rejection := outcome.Rejections[0]
	cause := NoZone
	switch {
	case rejection.Reason == admission.SMTAlignmentError:
		cause = NoWholeCores
	case len(rejection.Rooms) == 1 && rejection.Rooms[0].Zone == "":
		cause = NodeFull
	}
	detail := rejection.Lacks()
	shortfall := shortfallOf(rejection)
	// Where some zone lacks nothing, or one zone would never do, the amounts do not tell the cause.
	if shortfall == 0 || cause == NoZone && kubelet.Policy.Topology != node.SingleNUMANode {
		detail = rejection.Sentence()
	}
	return Finding{cause, outcome.Reasons() + ": " + detail, shortfall}
}

func shortfallOf(rejection explain.Rejection) float64 {
	least := 0.0
	for i, room := range rejection.Rooms {
		share := 0.0
		for _, supply := range room.Resources {
			if !supply.Lacks.IsZero() {
				share += supply.Lacks.AsApproximateFloat64() / supply.Wanted.AsApproximateFloat64()
			}
		}
		if i == 0 || share < least {
			least = share
		}
	}
	return least
}
