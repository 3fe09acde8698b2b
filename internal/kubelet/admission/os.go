package admission

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// PodOSNotSupported is the kubelet's reason for a pod whose spec.os is not the node's.
const PodOSNotSupported Reason = "PodOSNotSupported"

// checkOS rejects a pod for another operating system. Zones are published only for Linux nodes, so a node without
// any may well be the right one for it.
func (a *attempt) checkOS() *Rejection {
	if a.pod.OS == "" || a.pod.OS == corev1.Linux || a.zones == 0 {
		return nil
	}
	return &Rejection{Reason: PodOSNotSupported, Detail: fmt.Sprintf("its spec.os is %.40q, and the node runs Linux", a.pod.OS)}
}
