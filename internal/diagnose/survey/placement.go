package survey

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// rulesOut says why no scheduler would consider the node, or returns "".
func rulesOut(pod *corev1.Pod, m *cluster.Member) string {
	name := pod.Spec.NodeName
	if name != "" && name != m.Name {
		return "the pod names another node"
	} else if m.Node == nil {
		return ""
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(m.Node); !matches {
		return "the pod's nodeSelector or node affinity does not match"
	}
	taints := m.Node.Spec.Taints
	if m.Node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	// A pod that names its node passes no scheduler, and the kubelet heeds NoExecute alone.
	bars := func(taint *corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && name == ""
	}
	if taint, isBarred := scheduling.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations, bars, true); isBarred {
		return "the pod does not tolerate the taint " + taint.ToString()
	}
	return ""
}

// hasOtherRules tells whether a scheduler may rule out a node for something that rulesOut does not look at.
func hasOtherRules(pod *corev1.Pod) bool {
	spec := pod.Spec
	hasHostPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	}
	isClaim := func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }
	return len(spec.TopologySpreadConstraints) > 0 || spec.Affinity != nil && (spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity != nil) ||
		slices.ContainsFunc(spec.Volumes, isClaim) || slices.ContainsFunc(spec.Containers, hasHostPort)
}
