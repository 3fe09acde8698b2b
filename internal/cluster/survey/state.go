package survey

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// state is how far a pod has come.
type state struct {
	// Text follows the pod's name in a sentence. Message is the scheduler's or the kubelet's own.
	Text, Message string
	needsNode     bool
}

// OfAdmitted returns the survey of a pod that needs no node, since a kubelet has admitted it.
func OfAdmitted(pod *corev1.Pod) (s Survey, isAdmitted bool) {
	state := stateOf(pod)
	return Survey{Pod: pod.Namespace + "/" + pod.Name, QOSClass: node.QOSClass(pod), State: state.Text, Groups: []Group{}, Notes: []string{}}, !state.needsNode
}

func stateOf(pod *corev1.Pod) state {
	status, node := pod.Status, pod.Spec.NodeName
	switch {
	case node == "":
		s := state{Text: "is Pending, and no scheduler has looked at it: is " + pod.Spec.SchedulerName + " running?", needsNode: true}
		for _, condition := range status.Conditions {
			if condition.Type == corev1.PodScheduled {
				s.Text = "is Pending: " + condition.Reason
				s.Message = condition.Message
			}
		}
		return s
	case status.Phase == corev1.PodFailed && isRejection(status):
		return state{"was rejected by the kubelet of " + node + ": " + status.Reason, status.Message, true}
	case status.Phase == corev1.PodPending && status.StartTime == nil:
		return state{Text: "is bound to " + node + ", whose kubelet has not answered yet", needsNode: true}
	}
	return state{Text: "was admitted on " + node + ", and is " + cmp.Or(status.Reason, string(status.Phase)) + ". `kubectl nrt inspect " + node + "` shows what it holds."}
}

// isRejection goes by the message too, which covers the reasons that have nothing to do with resources.
func isRejection(status corev1.PodStatus) bool {
	managers := []admission.Reason{admission.TopologyAffinityError, admission.SMTAlignmentError, admission.UnexpectedAdmissionError}
	return slices.Contains(managers, admission.Reason(status.Reason)) || strings.HasPrefix(status.Reason, string(admission.OutOf(""))) ||
		strings.HasPrefix(status.Message, "Pod was rejected")
}
