package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Backlog is what has happened on a node that its object does not show. Its times are this process's own.
type Backlog struct {
	// ObjectDueAt is set for a Node that lacks its object: it is when the node joined, or lost the object.
	ObjectDueAt time.Time
	// Arrivals has the bound pods that will hold something, or do, and that the numbers leave out.
	Arrivals []*Pod
	// LeftoversSince is set while the numbers include a pod that has ended.
	LeftoversSince time.Time
	// SawEnd tells that this process has seen a pod end on the node.
	SawEnd bool
	// RestartingSince is set while the object says that its kubelet is restarting.
	RestartingSince time.Time
	// WrittenAt is when the object last changed.
	WrittenAt time.Time
}

// history is when this process saw things happen to a member.
type history struct {
	objectDueAt, writtenAt, endedAt, restartSeenAt time.Time
	// joinedAt alone is by the cluster's clocks.
	joinedAt time.Time
}

// noteJoin takes a node as new from when it turns Ready, since no exporter can start before.
func (h *history) noteJoin(whole *corev1.Node) {
	joinedAt := whole.CreationTimestamp.Time
	for _, condition := range whole.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			joinedAt = later(joinedAt, condition.LastTransitionTime.Time)
		}
	}
	if !joinedAt.Equal(h.joinedAt) {
		h.joinedAt = joinedAt
		// A node whose clock is ahead must not stay new for longer.
		h.objectDueAt = time.Now().Add(-max(0, time.Since(joinedAt)))
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (m *Member) backlogOf(pods []*node.Pod) Backlog {
	if !m.HasOwnObject() {
		return Backlog{ObjectDueAt: m.history.objectDueAt}
	}
	accountsFor := func(pod *Pod) bool { return m.Object.AccountsFor(&pod.Pod) }
	hasLeftovers := m.Object.Departed(pods) > 0
	// An object that names no pods leaves its fingerprint, and the order of events, to go by.
	if !m.Object.NamesPods() {
		rule := fingerprint.Rule{InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
		matches := m.Object.Fingerprint == fingerprint.Sign(m.Hashed(rule))
		accountsFor = func(pod *Pod) bool {
			return matches && pod.Phase != corev1.PodPending || pod.HasStarted() && m.history.writtenAt.After(pod.startedAt)
		}
		hasLeftovers = !matches && m.history.endedAt.After(m.history.writtenAt)
	}
	backlog := Backlog{WrittenAt: m.history.writtenAt, SawEnd: !m.history.endedAt.IsZero()}
	for _, pod := range m.Pods {
		if pod.MayHold() && !accountsFor(pod) && m.kubelet.Aligns(&pod.Pod) {
			backlog.Arrivals = append(backlog.Arrivals, pod)
		}
	}
	if m.Object.KubeletIsRestarting {
		backlog.RestartingSince = m.history.restartSeenAt
	}
	if hasLeftovers {
		backlog.LeftoversSince = later(m.history.writtenAt, m.history.endedAt)
	}
	return backlog
}
