package placement

import (
	"maps"
	"slices"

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
