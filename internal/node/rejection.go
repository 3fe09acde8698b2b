package node

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsRejection tells whether a reason is one that the kubelet gives for want of resources.
func IsRejection(reason string) bool {
	ofManagers := []string{"TopologyAffinityError", "SMTAlignmentError", "UnexpectedAdmissionError"}
	return strings.HasPrefix(reason, "OutOf") || slices.Contains(ofManagers, reason)
}

// RejectedFor returns why the kubelet did not admit a pod, or "". It goes by the message too, which covers the reasons
// that have nothing to do with resources.
func RejectedFor(status *corev1.PodStatus) string {
	if status.Phase == corev1.PodFailed && (IsRejection(status.Reason) || strings.HasPrefix(status.Message, "Pod was rejected")) {
		return cmp.Or(status.Reason, "Unknown")
	}
	return ""
}
