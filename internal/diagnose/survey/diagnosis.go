package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// The names that the schedulers have unless they are given others.
const (
	gateScheduler = "topology-gate"
	kaiScheduler  = "kai-scheduler"
)

// Diagnosis is the one cause that a person should hear of first.
type Diagnosis struct {
	Summary string `json:"summary,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// diagnose tries the possible causes in order of importance, and returns the first that applies.
func (q question) diagnose(s Survey) Diagnosis {
	n := q.subject(s.Groups)
	if n == nil {
		return ruledOut(s.Groups)
	}
	preempts := func(*Node) Diagnosis { return q.preempts(s.Preemption) }
	lacksRoom := func(n *Node) Diagnosis { return q.lacksRoom(n, s.Groups) }
	rules := []func(*Node) Diagnosis{
		q.killedAtRestart, q.nodeFault, q.blindScheduler, q.invalidAnnotation, preempts, q.waits, q.surge, q.passedOver, lacksRoom,
	}
	for _, rule := range rules {
		if diagnosis := rule(n); diagnosis.Summary != "" {
			return diagnosis
		}
	}
	return Diagnosis{}
}

func ruledOut(groups []Group) Diagnosis {
	var cordoned []string
	for _, group := range groups {
		for _, n := range group.Nodes {
			if n.Detail == placement.Cordoned {
				cordoned = append(cordoned, n.Name)
			}
		}
	}
	if len(cordoned) > 0 {
		return Diagnosis{
			"No node is open to it. It could go to " + units.Abridge(cordoned) + ", but that is cordoned.",
			"Run `kubectl uncordon " + cordoned[0] + "` when the node is ready for pods.",
		}
	}
	return Diagnosis{"No node is open to it.", "Check its nodeSelector, affinity, tolerations and volumes."}
}

// subject returns the node that the diagnosis speaks of. That is the pod's own node, or else one that it fits on, or
// else the one that lacks least in the largest group.
func (q question) subject(groups []Group) (closest *Node) {
	most := 0
	for _, group := range groups {
		nodes := group.Nodes
		if nodes[0].Name == q.boundTo {
			return &nodes[0]
		}
		count := len(nodes)
		switch group.Cause {
		case RuledOut:
			continue
		case placement.Fits, NothingPinned, placement.Uncertain, Mismatch:
			count = len(q.nodes) + 2
		case placement.PodsOnTheirWay, placement.Nominated, placement.Restarting, placement.ZonesUnknown:
			count = len(q.nodes) + 1
		// The pod cannot go to these nodes, or nothing is known of them.
		case placement.NodeFull, placement.ObjectMissing:
			count = len(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Kubelet == "" }))
		default:
		}
		// Of two groups of one size, prefer the one with a fault, since an operator can mend that.
		if closest == nil || count > most || count == most && (group.Cause == DeadPlugin || group.Cause == Stale) {
			closest = &nodes[0]
			most = count
		}
	}
	return closest
}

func (q question) isRejected() bool { return q.trimmed.RejectedFor != "" }

// killedAtRestart is for a pod that ran, and was then rejected. Only a kubelet that restarts admits a pod twice.
func (q question) killedAtRestart(n *Node) Diagnosis {
	hasRun := slices.ContainsFunc(q.pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.ContainerID != "" || s.RestartCount > 0 || s.LastTerminationState.Terminated != nil || s.State.Running != nil
	})
	if !q.isRejected() || !hasRun {
		return Diagnosis{}
	}
	summary := "It was running until the kubelet restarted, admitted every pod again, and killed this one."
	if object := n.info.Object; object != nil {
		summary += fmt.Sprintf(" The kubelet now has topologyManagerPolicy %s and topologyManagerScope %s.", object.Policy.Topology,
			object.Policy.Scope)
	}
	remedy := "Create the pod again. Before the next restart, run `kubectl nrt preflight " + n.Name + "`."
	if q.isBarredByScope(n) {
		summary += " " + scopeNote
		remedy = "Set topologyManagerScope back to container, or make the pod fit one zone. " + remedy
	}
	return Diagnosis{summary, remedy}
}

const scopeNote = "Under the pod scope all its containers must share their zones; under the container scope it would fit."

func (q question) isBarredByScope(n *Node) bool {
	if n.Kubelet != admission.Rejected {
		return false
	}
	inventory := *q.kubelet(n.info).Inventory
	isPodScope := inventory.Policy.Scope == node.PodScope
	inventory.Policy.Scope = node.ContainerScope
	return isPodScope && admission.New(&inventory).Admit(&q.trimmed).Verdict == admission.Admitted
}

func (q question) nodeFault(n *Node) Diagnosis {
	if n.fault == "" {
		return Diagnosis{}
	}
	summary := "On " + n.Name + ", " + n.Detail + "."
	if n.fault != health.DeadDevicePlugin {
		summary = "On " + n.Name + " " + n.fault.Summary() + ", so nothing is known of its zones: " + n.Detail + "."
	}
	// The gate goes on judging such a node by its Pods.
	if d := q.node(n.info).Filter(q.own); n.Cause == Stale && !d.Passes() && strings.Contains(q.own.FailureMessage, placement.Signature) {
		summary = "The gate keeps it off " + n.Name + ", since " + d.Summary() + ". There " + n.fault.Summary() + ": " + n.Detail + "."
	}
	return Diagnosis{summary, strings.ReplaceAll(n.fault.Remedy(), "NODE", n.Name)}
}

func (q question) blindScheduler(n *Node) Diagnosis {
	isForZones := q.isRejected() && !strings.HasPrefix(q.trimmed.RejectedFor, string(admission.OutOf(""))) &&
		node.IsRejection(q.trimmed.RejectedFor)
	if !isForZones || !q.own.IgnoresZones {
		return Diagnosis{}
	}
	summary := "Its scheduler, default-scheduler, knows nothing of zones. It sent the pod to " + n.Name +
		" by the node's totals, and at that time no zone had room."
	switch gate := q.Gate; gate.State {
	case webhook.Unreachable:
		return Diagnosis{summary + " The gate is installed, but judges no binding: " + gate.Cause + ".", gate.Remedy}
	case webhook.Reached, webhook.Untested:
		return Diagnosis{
			summary + " The gate is installed, but did not stop this binding.",
			"Run `kubectl nrt doctor`, and look in the gate's log for pods that were bound unjudged.",
		}
	default:
		return Diagnosis{summary, "Install the chart with gate.enabled=true. Such a pod then gets a node that has room, or waits."}
	}
}

func (q question) invalidAnnotation(n *Node) Diagnosis {
	if n.Cause != placement.InvalidAnnotation {
		return Diagnosis{}
	}
	return Diagnosis{"It fits nowhere: " + n.Detail + ".", "Correct the annotation."}
}

func (q question) preempts(p *Preemption) Diagnosis {
	switch {
	case p == nil:
		return Diagnosis{}
	case p.HasBegun && len(p.Victims) == 0:
		return Diagnosis{"The gate keeps room for it on " + p.Node + ".", "Wait for the scheduler's next attempt."}
	case p.HasBegun:
		return Diagnosis{"The gate is making room for it on " + p.Node + ".", "Wait for the end of " + units.Abridge(p.Victims) + "."}
	}
	return Diagnosis{
		"No zone has room for it. Preemption by zone would make room on " + p.Node + ", by evicting " + units.Abridge(p.Victims) + ".",
		"Its scheduler cannot preempt for a zone. " +
			"The gate does, with the chart's gate.preemption.enabled, for the schedulers that it serves.",
	}
}

// waits explains a pod that is kept off a node only for now, such as while its kubelet restarts.
func (q question) waits(n *Node) Diagnosis {
	if !n.isWaiting() {
		return Diagnosis{}
	}
	remedies := map[placement.Cause]string{
		placement.Restarting:   "If this lasts, start the kubelet of " + n.Name + ", or read its log.",
		placement.ZonesUnknown: "Check that the exporter runs on " + n.Name + ", and read its log.",
		placement.Nominated:    "That pod goes first. Give this one a higher priority, or add a node.",
	}
	return Diagnosis{
		"On " + n.Name + ", " + n.Detail + ", so the gate binds no such pod there.",
		cmp.Or(remedies[n.Cause], "If this lasts, read the log of that node's kubelet, which has yet to admit them."),
	}
}

// surge is for a Deployment's new pod that would fit in place of an old one.
func (q question) surge(n *Node) Diagnosis {
	if n.Kubelet != admission.Rejected || q.own.Revision == "" {
		return Diagnosis{}
	}
	for _, info := range q.nodes {
		for _, old := range info.Pods {
			isOlder := old.Name.Namespace == q.own.Name.Namespace && old.Workload == q.own.Workload && old.Revision != q.own.Revision
			if !isOlder || old.Finished() || old.IsTerminating || q.rulesOut(info) != "" {
				continue
			}
			isOld := func(assigned node.AssignedPod) bool { return assigned.Name == old.Name }
			if q.kubelet(info).Without(isOld).Admit(&q.trimmed).Verdict == admission.Admitted {
				return Diagnosis{
					fmt.Sprintf("It is the surge of a rollout, and on %s %s. It would fit in place of %s.", n.Name, n.Cause.Summary(),
						old.Name),
					"Give the Deployment maxSurge: 0 and maxUnavailable: 1, so that an old pod ends first.",
				}
			}
		}
	}
	return Diagnosis{}
}

// passedOver explains why a pod has not gone to a node that has room for it.
func (q question) passedOver(n *Node) Diagnosis {
	switch {
	case q.pod.UID == "" || n.Kubelet != admission.Admitted:
		return Diagnosis{}
	case q.isRejected():
		return Diagnosis{"It would fit on " + n.Name + " now. Its room was taken at the time, or the kubelet had just restarted.",
			"Create it again, unless its owner has."}
	case q.boundTo != "":
		return Diagnosis{"It fits on " + n.Name + ".", "If this lasts, read that kubelet's log."}
	case q.own.NominatedNode != "" && strings.Contains(q.own.FailureMessage, placement.Signature):
		return Diagnosis{"It fits, and the gate has nominated " + q.own.NominatedNode + ".",
			"Wait for the scheduler's next attempt, within 10 s."}
	case placement.RefusedNode(q.own.FailureMessage) != "" && placement.RefusedNode(q.own.FailureMessage) != n.Name:
		return Diagnosis{
			"It fits on " + n.Name + ", but its scheduler has chosen " + placement.RefusedNode(q.own.FailureMessage) +
				", where the gate refuses it.",
			"If this lasts, have the gate steer " + q.own.SchedulerName + " with the chart's gate.steering, or read the gate's log.",
		}
	case n.Cause == Mismatch:
		return Diagnosis{
			"It fits on " + n.Name + ", but scheduler-plugins does not take that node's numbers: " + n.Detail + ".",
			health.FingerprintDiffers.Remedy(),
		}
	case strings.Contains(q.own.FailureMessage, "invalid node topology data"):
		return Diagnosis{
			"It fits on " + n.Name + ". scheduler-plugins closes a node that another scheduler has placed a pod on, " +
				"until it has taken new numbers.",
			"If this lasts, check that the scheduler has cacheResyncPeriodSeconds set, and read its log.",
		}
	case n.Disagreement != "":
		return Diagnosis{"On " + n.Name + " " + n.Disagreement + ".", "Use the gate, which follows the kubelet's rules."}
	}
	return Diagnosis{"It fits on " + n.Name + ", so zones are not what keeps it waiting.", "Read its scheduler's message and its events."}
}

func (q question) lacksRoom(n *Node, groups []Group) Diagnosis {
	if !n.Cause.IsLackOfRoom() {
		return Diagnosis{}
	}
	summary := "On " + n.Name + ", " + n.Cause.Summary() + ": " + n.Detail + "."
	if q.isBarredByScope(n) {
		summary += " " + scopeNote + " A kubelet that restarts with this scope kills such a pod."
	}
	var remedies []string
	if len(n.LargestRequests) > 0 {
		remedies = append(remedies, "ask for "+explain.SpellRequests(n.LargestRequests))
	}
	if len(n.PodsInTheWay) > 0 {
		remedies = append(remedies, "end "+units.Abridge(n.PodsInTheWay))
	}
	if !q.fitsSomeEmptyNode(groups) {
		summary += " It can never fit on such nodes, even if they are empty."
		return Diagnosis{summary, "To run it, " + strings.Join(append(remedies, "use another kind of node"), "; or ") + "."}
	}
	return Diagnosis{summary, "To make room, " + strings.Join(append(remedies, "add a node"), "; or ") + "."}
}

func (q question) fitsSomeEmptyNode(groups []Group) bool {
	for _, group := range groups {
		for _, n := range group.Nodes {
			if group.Cause == RuledOut || placement.AbsentResource(n.info.Kubelet(), &q.trimmed) != "" {
				continue
			}
			empty := n.info.Kubelet().Without(func(node.AssignedPod) bool { return true })
			if placement.Judge(empty, q.own).Passes() {
				return true
			}
		}
	}
	return false
}
