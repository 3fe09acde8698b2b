package survey

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// judge finds the cause for a node that the pod's own rules allow.
func (q question) judge(n *Node) {
	kubelet := q.kubelet(n.member)
	object := n.member.Object
	outdated, pods := q.inspector.Outdated(n.member)
	if object != nil && outdated.Fault != "" {
		n.Finding = Finding{Cause: Stale, Detail: outdated.Detail, fault: outdated.Fault}
		n.Pods = pods
		return
	}
	for _, request := range q.trimmed.Requests() {
		if request.Count > 0 && health.IsPluginDead(kubelet.Inventory, request.Name, object != nil && object.Offers(request.Name)) {
			n.Finding = Finding{Cause: DeadPlugin, Detail: health.DeadPluginDetail(request.Name), fault: health.DeadDevicePlugin}
			return
		}
	}
	if absent := absentResource(kubelet, &q.trimmed); absent != "" {
		n.Finding = Finding{Cause: NodeFull, Detail: "the node has no " + string(absent), shortfall: 1}
		return
	}
	outcome := explain.Describe(kubelet.Admit(&q.trimmed))
	if object == nil && outcome.Verdict == admission.Admitted {
		n.Finding = Finding{Cause: NoObject, Detail: "the scheduler checks no zone here, so the kubelet may reject the pod", fault: health.NoObject}
		return
	}
	n.Kubelet = outcome.Verdict
	n.Zones = outcome.Zones
	for _, rejection := range outcome.Rejections {
		n.Reasons = append(n.Reasons, rejection.Reason)
	}
	n.Finding = FindingOf(kubelet, &q.trimmed, outcome)
	if object == nil {
		return
	}
	// What cannot be told could only turn a yes into a no.
	if outcome.Verdict != admission.Rejected {
		for _, caveat := range kubelet.Caveats(&q.trimmed) {
			q.notes[caveat] = true
		}
	}
	if !object.NamesPods() && slices.ContainsFunc(q.trimmed.Containers, node.Container.RequestsDevices) {
		q.notes["Another exporter's object counts a device on two zones twice."] = true
	}
	if !q.mayHavePlugin() {
		return
	}
	// The fingerprint is the problem only where the numbers have room.
	if outcome.Verdict != admission.Rejected && q.cluster.Fingerprint(n.member, q.rule).Match == cluster.Differs {
		n.Cause = Mismatch
		n.Detail, n.Pods = explainMismatch(n.member, q.rule)
		return
	}
	n.Disagreement = disagreement(object, kubelet, &q.trimmed, outcome)
}

// mayHavePlugin tells whether the pod's scheduler may be that of scheduler-plugins, which can run under any name.
func (q question) mayHavePlugin() bool {
	name := q.pod.Spec.SchedulerName
	return name != gateScheduler && name != kaiScheduler && (!q.own.IgnoresZones || q.boundTo == "")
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
		return Finding{Cause: Fits, Detail: "it fits, " + outcome.Where(), shortfall: float64(len(outcome.Zones))}
	}
	// The kubelet looks at the zones first, but no choice of zones helps here.
	if lacks := kubelet.Lacks(pod); len(lacks) > 0 {
		return nodeFull(pod, lacks)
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
	return Finding{Cause: cause, Detail: outcome.Reasons() + ": " + detail, shortfall: shortfall}
}

func nodeFull(pod *node.Pod, lacks []node.Request) Finding {
	finding := Finding{Cause: NodeFull}
	var amounts []string
	for _, lack := range lacks {
		amounts = append(amounts, explain.Amount(lack.Name, lack.Quantity()))
		finding.shortfall += float64(lack.Count) / float64(node.AmountOf(pod.Requests(), lack.Name))
	}
	finding.Detail = "the node lacks " + strings.Join(amounts, " and ")
	return finding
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
