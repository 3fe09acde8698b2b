package why

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// judge finds the cause for a node that the pod's own rules allow.
func (q question) judge(n *Node) {
	kubelet := q.kubelet(n.member)
	if absent := absentResource(kubelet, &q.trimmed); absent != "" {
		n.cause, n.Detail, n.shortfall = NodeFull, "the node has no "+string(absent), 1
		return
	}
	outcome := fit.Describe(kubelet.Admit(&q.trimmed))
	if n.member.Object == nil && outcome.Verdict == admission.Admitted {
		n.cause, n.Detail = NoObject, "the scheduler checks no zone here, so the kubelet may reject the pod"
		return
	}
	n.Kubelet, n.Zones = outcome.Verdict, outcome.Zones
	for _, rejection := range outcome.Rejections {
		n.Reasons = append(n.Reasons, rejection.Reason)
	}
	n.cause, n.Detail, n.shortfall = q.causeOf(kubelet, outcome)
	if n.member.Object == nil {
		return
	}
	for _, caveat := range kubelet.Caveats(&q.trimmed) {
		q.notes[caveat] = true
	}
	if fault := q.faultOf(n.member, kubelet); fault.cause != "" {
		n.cause, n.Pods, n.Detail = fault.cause, fault.pods, fault.detail+". By its numbers: "+n.Detail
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

func (q question) causeOf(kubelet *admission.Node, outcome fit.Outcome) (cause Cause, detail string, shortfall float64) {
	switch {
	case outcome.Verdict == admission.Uncertain:
		return Uncertain, "it depends on " + strings.Join(outcome.DependsOn, ", and "), 0
	case outcome.Verdict == admission.Admitted && !q.trimmed.Guaranteed && !kubelet.Aligns(&q.trimmed):
		return NotAligned, "it fits, on shared CPUs and any memory", 0
	case outcome.Verdict == admission.Admitted:
		return Fits, "it fits, " + outcome.Where(), float64(len(outcome.Zones))
	}
	rejection := outcome.Rejections[0]
	switch cause = NoZone; {
	case rejection.Reason == admission.SMTAlignmentError:
		cause = NoWholeCores
	case len(rejection.Rooms) == 1 && rejection.Rooms[0].Zone == "":
		cause = NodeFull
	}
	// Where some zone lacks nothing, or one zone would never do, the amounts do not tell the cause.
	detail, shortfall = rejection.Lacks(), shortfallOf(rejection)
	if shortfall == 0 || cause == NoZone && kubelet.Policy.Topology != node.SingleNUMANode {
		detail = rejection.Sentence()
	}
	return cause, outcome.Reasons() + ": " + cmp.Or(detail, rejection.Sentence()), shortfall
}

func shortfallOf(rejection fit.Rejection) float64 {
	var shares []float64
	for _, room := range rejection.Rooms {
		share := 0.0
		for _, supply := range room.Resources {
			if !supply.Lacks.IsZero() {
				share += supply.Lacks.AsApproximateFloat64() / supply.Wanted.AsApproximateFloat64()
			}
		}
		shares = append(shares, share)
	}
	if len(shares) == 0 {
		return 0
	}
	return slices.Min(shares)
}
