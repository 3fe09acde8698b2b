package placement

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// IsFullFor tells whether the scheduler finds the node's totals too small for a pod, and so never tries to bind it there.
// The scheduler counts terminating pods, and nominees whether or not a zone has room for them.
func (n Node) IsFullFor(pod *cluster.Pod) bool {
	var nominees []*node.Pod
	for _, nominee := range n.nomineesBefore(pod) {
		nominees = append(nominees, &nominee.Pod)
	}
	return !n.Kubelet().HasAllocatableFor(&pod.Pod, nominees...)
}

// IsInterchangeable tells whether the scheduler's choice of one node for the pod proves another right too, in all but
// its free resources. That takes the same labels, since a profile can add a node affinity that the pod does not show,
// and no rule that depends on the other pods of a node.
func (c *Constraints) IsInterchangeable(chosen, other *cluster.NodeInfo) bool {
	if chosen.Node == nil || !c.allows(other) || HasUncheckedRules(c.pod) || c.pod.HasClaim || len(c.near)+len(c.apart) > 0 {
		return false
	}
	if slices.ContainsFunc(other.Pods, func(pod *cluster.Pod) bool { return pod.HasAntiAffinity }) {
		return false
	}
	return maps.Equal(withoutHostname(chosen.Node.Labels), withoutHostname(other.Node.Labels))
}

func withoutHostname(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	delete(labels, corev1.LabelHostname)
	return labels
}

// MayFindVictims tells whether the search for victims on a node will succeed, now or as soon as its object is current.
func (p Preemptor) MayFindVictims(n Node) bool {
	if !n.TakesTurn(p.pod) || !n.Object.NamesPods() || n.Object.KubeletIsRestarting {
		return false
	}
	if s := p.newSearch(n, p.mayEvict, nil); s != nil {
		return s.makeRoom(s.evictable)
	}
	evictable := slices.DeleteFunc(slices.Clone(n.Pods), func(other *cluster.Pod) bool { return other.IsStatic || !p.mayEvict(other) })
	return !n.IsSilent() && n.FitsAfter(evictable, p.pod)
}

// foundNoVictims matches kube-scheduler's record of an attempt in which it chose no node to preempt on.
var foundNoVictims = regexp.MustCompile(`preemption: (not eligible|0/)`)

// SchedulersCandidate returns the node on which a pod's status shows that its scheduler has chosen victims, or "".
// Up to 1.32 kube-scheduler evicts first, and records the gate's refusal. From 1.33 it nominates the node first.
func SchedulersCandidate(pod *cluster.Pod) string {
	switch {
	case pod.FailureReason != corev1.PodReasonUnschedulable || foundNoVictims.MatchString(pod.FailureMessage):
		return ""
	case ShowsRefusedVictim(pod):
		return RefusedNode(pod.FailureMessage)
	// This nomination is a gate's.
	case pod.NominatedNode == pod.Preemption.Node():
		return ""
	}
	return pod.NominatedNode
}

// ShowsRefusedVictim tells whether the scheduler's last attempt for a pod ended with the gate's refusal of a victim.
func ShowsRefusedVictim(pod *cluster.Pod) bool {
	return strings.Contains(pod.FailureMessage, Signature+VictimsByZone.Summary())
}
