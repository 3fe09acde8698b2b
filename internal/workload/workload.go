// Package workload decides whether a workload fits on some nodes: one pod of each template, its replicas, and the surge
// of a rollout. The package manifest reads the workload, and dryrun asks the API server what its pods would be.
//
// Start with Question.Decide. It says that a template fits only if nothing leaves that in doubt.
package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Question asks whether a workload fits. Its templates are decided one after another.
type Question struct {
	manifest.Workload
	// NeedsAllReplicas asks for all pods of all templates at once, and not for one pod of each template alone.
	NeedsAllReplicas bool
	// filled has the nodes as the replicas of the earlier templates leave them. It is used only with NeedsAllReplicas.
	filled map[string]*admission.Node
}

// Node is a node that a template's pods may go to.
type Node struct {
	Name    string
	Kubelet *admission.Node
}

// Evidence is what the nodes say of one template.
type Evidence struct {
	// Pod is the template's pod, and PodFits tells that some node is sure to admit one more of it.
	Pod     *corev1.Pod
	PodFits bool
	// HasVariant tells that the API server may make another pod of the template.
	HasVariant bool
	// Existing has the live pods, among which the template's running replicas are found.
	Existing []*node.Pod
	Nodes    []Node
}

// Decision is the answer for one template.
type Decision struct {
	Fits bool
	// Replicas is nil for a template that gives no number.
	Replicas *Replicas
	// Doubts names what the answer depends on, whatever the nodes say.
	Doubts []string
	// IsRunning tells that it fits because all of its replicas run already, though one more would not.
	IsRunning bool
	// LacksReplicas tells that one pod fits, and that the others, which were asked for, do not.
	LacksReplicas bool
}

// Decide weighs the evidence for one template.
func (q *Question) Decide(t manifest.Template, e Evidence) Decision {
	if q.NeedsAllReplicas {
		t.Replicas = max(1, t.Replicas)
	}
	d := Decision{Replicas: q.countReplicas(t, e), Doubts: slices.Clone(q.Doubts)}
	// Replicas that run have passed the API server and a kubelet, so what is unknown about a new pod does not matter.
	if d.Replicas != nil && d.Replicas.Running == d.Replicas.Wanted && len(d.Doubts) == 0 {
		d.Fits = true
		d.IsRunning = !e.PodFits || len(t.Doubts()) > 0
		return d
	}
	d.Doubts = append(d.Doubts, t.Doubts()...)
	if q.NeedsAllReplicas {
		d.Doubts = append(d.Doubts, doubtsOfCount(t, e)...)
		d.LacksReplicas = e.PodFits && d.Replicas.Fit < d.Replicas.Wanted
	}
	d.Fits = e.PodFits && len(d.Doubts) == 0 && !d.LacksReplicas
	return d
}

// doubtsOfCount names what could keep replicas off a node that has room for them.
func doubtsOfCount(t manifest.Template, e Evidence) (doubts []string) {
	if strings.EqualFold(t.Kind, "DaemonSet") {
		doubts = append(doubts, "every other node, since a DaemonSet's pods are not counted")
	}
	if t.Replicas > 1 && repelsItsLike(&e.Pod.Spec) {
		doubts = append(doubts, "the pod's anti-affinity, topology spread constraints or host ports, which the count of replicas ignores")
	}
	if t.Replicas > 1 && e.HasVariant {
		doubts = append(doubts, "what the API server makes of spec.resources, which can change how many replicas fit")
	}
	return doubts
}

// repelsItsLike tells whether a pod has a rule that can keep two of its kind off one node.
func repelsItsLike(spec *corev1.PodSpec) bool {
	isStrict := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.ScheduleAnyway }
	return node.HasAntiAffinity(spec) || node.HasHostPort(spec) || slices.ContainsFunc(spec.TopologySpreadConstraints, isStrict)
}
