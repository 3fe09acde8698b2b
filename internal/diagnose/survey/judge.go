package survey

import (
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// judge finds the cause for a node that the pod's own rules allow.
func (q question) judge(n *Node) {
	kubelet := q.kubelet(n.info)
	object := n.info.Object
	outdated, pods := q.inspector.Outdated(n.info)
	if object != nil && outdated.Fault != "" {
		n.Cause = Stale
		n.Detail = outdated.Detail
		n.fault = outdated.Fault
		n.Pods = pods
		return
	}
	for _, request := range q.trimmed.Requests() {
		if request.Count > 0 && health.IsPluginDead(kubelet.Inventory, request.Name, object != nil && object.Offers(request.Name)) {
			n.Cause = DeadPlugin
			n.Detail = health.DeadPluginDetail(request.Name)
			n.fault = health.DeadDevicePlugin
			return
		}
	}
	if absent := placement.AbsentResource(kubelet, &q.trimmed); absent != "" {
		n.Cause = placement.NodeFull
		n.Detail = "the node has no " + string(absent)
		n.shortfall = 1
		return
	}
	outcome := explain.Describe(kubelet.Admit(&q.trimmed))
	if object == nil && outcome.Verdict == admission.Admitted {
		n.Cause = placement.ObjectMissing
		n.Detail = "the scheduler checks no zone here, so the kubelet may reject the pod"
		n.fault = health.NoObject
		return
	}
	n.Kubelet = outcome.Verdict
	n.Zones = outcome.Zones
	for _, rejection := range outcome.Rejections {
		n.Reasons = append(n.Reasons, rejection.Reason)
	}
	q.decide(n, kubelet, outcome)
	if object == nil || n.isWaiting() {
		return
	}
	// What the object does not show can only take room away, so a refusal stands and a fit becomes doubtful.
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
	// A wrong fingerprint is worth naming only on a node that would otherwise take the pod.
	if outcome.Verdict != admission.Rejected && q.cluster.Fingerprint(n.info, q.rule).Match == cluster.Differs {
		n.Cause = Mismatch
		n.Detail, n.Pods = explainMismatch(n.info, q.rule)
		return
	}
	n.Disagreement = disagreement(object, kubelet, &q.trimmed, outcome)
}

// mayHavePlugin tells whether the pod's scheduler may be that of scheduler-plugins, which can run under any name.
func (q question) mayHavePlugin() bool {
	name := q.pod.Spec.SchedulerName
	isRefusedByGate := strings.Contains(q.own.FailureMessage, placement.Signature)
	return name != gateScheduler && name != kaiScheduler && (!q.own.IgnoresZones || q.boundTo == "" && !isRefusedByGate)
}

// decide takes the cause from placement, as the gate does.
func (q question) decide(n *Node, kubelet *admission.Node, outcome explain.Outcome) {
	described := placement.Describe(kubelet, &q.trimmed, outcome)
	n.Detail = described.Detail
	n.shortfall = described.Shortfall
	n.Cause = placement.Judge(kubelet, q.own).Cause
	// A bound pod counts among those on their way to its node, so the filter would have it wait for itself.
	if n.info.Object != nil && n.Name != q.boundTo {
		n.Cause = q.node(n.info).Filter(q.own).Cause
	}
	switch {
	case n.isWaiting():
		n.Detail = n.Cause.Summary()
	case n.Cause == Stale:
		n.Cause = placement.Uncertain
	case n.Cause == placement.Fits && !q.trimmed.Guaranteed && !kubelet.Aligns(&q.trimmed):
		n.Cause = NothingPinned
		n.Detail = "it fits, on shared CPUs and any memory"
	}
}

// isWaiting tells whether the pod is kept off the node for something other than a lack of room.
func (n *Node) isWaiting() bool {
	return !n.Cause.Passes() && !n.Cause.IsLackOfRoom() && n.Cause != placement.InvalidAnnotation
}
