package survey

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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

// diagnose takes the first rule that has something to say.
func (q question) diagnose(groups []Group) Diagnosis {
	n := q.subject(groups)
	if n == nil {
		return Diagnosis{"No node is open to it.", "Check its nodeSelector, node affinity and tolerations."}
	}
	for _, rule := range []func(*Node) Diagnosis{q.killedAtRestart, q.nodeFault, q.blindScheduler, q.surge, q.passedOver, q.lacksRoom} {
		if diagnosis := rule(n); diagnosis.Summary != "" {
			return diagnosis
		}
	}
	return Diagnosis{}
}

// subject returns the node that has the pod, or else one that it fits on, or else the closest with the commonest cause.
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
		case Fits, NotAligned, Uncertain, Mismatch:
			count = len(q.members) + 1
		// These are no candidates, or only unchecked ones.
		case NodeFull, NoObject:
			count = len(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Kubelet == "" }))
		default:
		}
		// A fault wins a tie, since it can be mended.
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
	if object := n.member.Object; object != nil {
		summary += fmt.Sprintf(" The kubelet now has topologyManagerPolicy %s and topologyManagerScope %s.", object.Policy.Topology, object.Policy.Scope)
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
	inventory := *q.kubelet(n.member).Inventory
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
	return Diagnosis{summary, strings.ReplaceAll(n.fault.Remedy(), "NODE", n.Name)}
}

func (q question) blindScheduler(n *Node) Diagnosis {
	isForZones := q.isRejected() && !strings.HasPrefix(q.trimmed.RejectedFor, string(admission.OutOf(""))) && node.IsRejection(q.trimmed.RejectedFor)
	if !isForZones || !q.own.IgnoresZones {
		return Diagnosis{}
	}
	summary := "Its scheduler, default-scheduler, knows nothing of zones. It sent the pod to " + n.Name + " by the node's totals."
	if n.Kubelet == admission.Rejected {
		summary += " There, " + n.Cause.Summary() + "."
	}
	return Diagnosis{summary, "Install the chart with gate.enabled=true, and give the pod schedulerName: " + gateScheduler + ". It then gets a node that has room, or waits."}
}

// surge is for a Deployment's new pod that would fit in place of an old one.
func (q question) surge(n *Node) Diagnosis {
	if n.Kubelet != admission.Rejected || q.own.Revision == "" {
		return Diagnosis{}
	}
	for _, m := range q.members {
		for _, old := range m.Pods {
			isOlder := old.Name.Namespace == q.own.Name.Namespace && old.Workload == q.own.Workload && old.Revision != q.own.Revision
			if !isOlder || old.Finished() || old.IsTerminating || rulesOut(q.pod, m) != "" {
				continue
			}
			if q.kubelet(m).Without(func(t node.Tenant) bool { return t.Name == old.Name }).Admit(&q.trimmed).Verdict == admission.Admitted {
				return Diagnosis{
					fmt.Sprintf("It is the surge of a rollout, and on %s %s. It would fit in place of %s.", n.Name, n.Cause.Summary(), old.Name),
					"Give the Deployment maxSurge: 0 and maxUnavailable: 1, so that an old pod ends first.",
				}
			}
		}
	}
	return Diagnosis{}
}

// passedOver is for a pod in the cluster that fits by the numbers.
func (q question) passedOver(n *Node) Diagnosis {
	switch {
	case q.pod.UID == "" || n.Kubelet != admission.Admitted:
		return Diagnosis{}
	case q.isRejected():
		return Diagnosis{"It would fit on " + n.Name + " now. Its room was taken at the time, or the kubelet had just restarted.", "Create it again, unless its owner has."}
	case q.boundTo != "":
		return Diagnosis{"It fits on " + n.Name + ".", "If this lasts, read that kubelet's log."}
	case n.Cause == Mismatch:
		return Diagnosis{"It fits on " + n.Name + ", but scheduler-plugins does not take that node's numbers: " + n.Detail + ".", health.FingerprintDiffers.Remedy()}
	case strings.Contains(q.own.Unschedulable, "invalid node topology data"):
		return Diagnosis{
			"It fits on " + n.Name + ". scheduler-plugins closes a node that another scheduler has placed a pod on, until it has taken new numbers.",
			"If this lasts, check that the scheduler has cacheResyncPeriodSeconds set, and read its log.",
		}
	case n.Disagreement != "":
		return Diagnosis{"On " + n.Name + " " + n.Disagreement + ".", "Use the gate's scheduler, which follows the kubelet's rules: schedulerName: " + gateScheduler + "."}
	}
	return Diagnosis{"It fits on " + n.Name + ", so zones are not what keeps it waiting.", "Read its scheduler's message and its events."}
}

func (q question) lacksRoom(n *Node) Diagnosis {
	if n.Cause != NoZone && n.Cause != NoWholeCores && n.Cause != NodeFull {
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
	// The built-in filters pick the victims, and they know only the node's totals.
	outranks := func(other *cluster.Pod) bool { return other.MayHold() && other.Priority < q.own.Priority }
	if n.Cause != NodeFull && q.pod.UID != "" && q.boundTo == "" && q.pod.Spec.SchedulerName != kaiScheduler && slices.ContainsFunc(n.member.Pods, outranks) {
		summary += " Its priority does not help: its scheduler preempts for a node's totals, and cannot for a zone."
	}
	return Diagnosis{summary, "To make room, " + strings.Join(append(remedies, "add a node"), "; or ") + "."}
}
