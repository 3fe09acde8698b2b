package survey

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// OfAdmitted tells how far a pod has come. For one that a kubelet has admitted, that is the whole survey.
func OfAdmitted(pod *corev1.Pod) (s Survey, isAdmitted bool) {
	s = Survey{Pod: pod.Namespace + "/" + pod.Name, QOSClass: node.QOSClass(pod), Groups: []Group{}, Notes: []string{}}
	status, name := pod.Status, pod.Spec.NodeName
	switch {
	case name == "":
		s.State = "is Pending, and no scheduler has looked at it: is " + pod.Spec.SchedulerName + " running?"
		for _, condition := range status.Conditions {
			if condition.Type == corev1.PodScheduled {
				s.State = "is Pending: " + condition.Reason
				s.Message = condition.Message
			}
		}
	case node.RejectedFor(&status) != "":
		s.State = "was rejected by the kubelet of " + name + ": " + status.Reason
		s.Message = status.Message
	case status.Phase == corev1.PodPending && status.StartTime == nil:
		s.State = "is bound to " + name + ", whose kubelet has not answered yet"
	default:
		s.State = "was admitted on " + name + ", and is " + cmp.Or(status.Reason, string(status.Phase)) + ". `kubectl nrt inspect " +
			name + "` shows what it holds."
		return s, true
	}
	return s, false
}
