package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// Lag is how far a node's object is behind its Node and its Pods. It is the one rule for whether an object is current,
// which the gate and every command go by. An object's age plays no part, since an idle node may not write for hours.
type Lag struct {
	// IsMissing tells that there is no object.
	IsMissing bool
	// Obsolete is why an object describes the node no longer, or "". Nothing can then be worked out from it.
	Obsolete string
	// DueSince is set in these two cases. It is when the node joined, rebooted or lost its object.
	DueSince time.Time

	// Unaccounted has the bound pods that hold something on a zone, or will, and that the numbers leave out.
	Unaccounted []*Pod
	// CountsEndedPods tells that the numbers include a pod that has ended.
	CountsEndedPods bool
}

// HasObject tells whether the node has an object that still describes it.
func (l Lag) HasObject() bool { return !l.IsMissing && l.Obsolete == "" }

// IsCurrent tells whether the object accounts for exactly the pods that the API shows.
func (l Lag) IsCurrent() bool { return l.HasObject() && len(l.Unaccounted) == 0 && !l.CountsEndedPods }

// Lag compares the node's object with its Node and its Pods.
func (n *NodeInfo) Lag() Lag { return n.derive().lag }

func (n *NodeInfo) lagOf(kubelet *admission.Node, pods []*node.Pod) Lag {
	if obsolete := n.whyObsolete(); n.Object == nil || obsolete != "" {
		return Lag{IsMissing: n.Object == nil, Obsolete: obsolete, DueSince: n.history.objectDueAt}
	}
	lag := Lag{Unaccounted: n.unaccounted(kubelet, n.Pods), CountsEndedPods: n.Object.Departed(pods) > 0}
	if !n.Object.NamesPods() {
		lag.CountsEndedPods = len(n.history.ended) > 0 && !n.hasMatchingFingerprint()
	}
	return lag
}

func (n *NodeInfo) whyObsolete() string {
	switch {
	case n.Object == nil || n.Node == nil:
		return ""
	case n.Object.Owner != "" && n.Object.Owner != n.Node.UID:
		return "the object belongs to an earlier Node of this name"
	case n.history.bootID != "" && n.history.bootID != n.Node.Status.NodeInfo.BootID:
		return "the node has rebooted since the object was written"
	}
	return ""
}

// unaccounted returns those of some pods whose resources are missing from the object's numbers.
func (n *NodeInfo) unaccounted(kubelet *admission.Node, pods []*Pod) (unaccounted []*Pod) {
	accountsFor := func(pod *Pod) bool { return n.Object.AccountsFor(&pod.Pod) }
	// Another exporter's object names no pods. That leaves its fingerprint, and the order of events, to go by.
	if !n.Object.NamesPods() {
		matches := n.hasMatchingFingerprint()
		accountsFor = func(pod *Pod) bool {
			wasListed := pod.seen.bound < n.history.completeSince && pod.seen.started == pod.seen.bound
			return matches && pod.Phase != corev1.PodPending || pod.HasStarted() && (wasListed || pod.seen.started < n.history.written)
		}
	}
	for _, pod := range pods {
		if pod.MayHold() && !accountsFor(pod) && kubelet.Aligns(&pod.Pod) {
			unaccounted = append(unaccounted, pod)
		}
	}
	return unaccounted
}

func (n *NodeInfo) hasMatchingFingerprint() bool {
	rule := fingerprint.Rule{InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
	return n.Object.Fingerprint == fingerprint.Sign(n.Hashed(rule))
}

// KubeletIsRestarting tells whether a pod that is bound now may be rejected, whatever the numbers say.
//
// The object says so until the new kubelet has all its devices. An exporter that dies meanwhile would leave the node
// closed for good. So once the object is older than patience, a sign of life from the kubelet counts for more.
func (n *NodeInfo) KubeletIsRestarting(now time.Time, patience time.Duration) bool {
	if n.Object == nil || !n.Object.KubeletIsRestarting {
		return false
	}
	hasStartedSince := func(pod *Pod) bool { return pod.seen.started > max(pod.seen.bound, n.history.written) }
	isBack := n.history.heartbeatAt.After(n.Object.ReadAt) || slices.ContainsFunc(n.Pods, hasStartedSince)
	return !isBack || now.Sub(n.history.writtenAt) < patience
}

// noteNode takes a node as new from when it turns Ready or has rebooted, since no exporter can start before.
func (n *NodeInfo) noteNode(whole *corev1.Node) {
	h := &n.history
	joinedAt := whole.CreationTimestamp.Time
	for _, condition := range whole.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			joinedAt = backoff.Latest(joinedAt, condition.LastTransitionTime.Time)
			h.heartbeatAt = condition.LastHeartbeatTime.Time
		}
	}
	if !joinedAt.Equal(h.joinedAt) {
		h.joinedAt = joinedAt
		h.objectDueAt = notAfterNow(joinedAt)
	}
	if n.Node != nil && n.Node.Status.NodeInfo.BootID != whole.Status.NodeInfo.BootID {
		h.objectDueAt = time.Now()
	}
}

// WrittenAt is when this process saw the exporter's last write.
func (n *NodeInfo) WrittenAt() time.Time { return n.history.writtenAt }
