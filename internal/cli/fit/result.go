package fit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Result is what fit shows. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	Node     string             `json:"node"`
	ReadAt   time.Time          `json:"readAt"`
	Policy   node.Policy        `json:"policy"`
	Pod      string             `json:"pod"`
	QOSClass corev1.PodQOSClass `json:"qosClass"`
	// NotGuaranteedBecause names the container, and what it lacks.
	NotGuaranteedBecause string `json:"notGuaranteedBecause,omitempty"`
	// Fits is true only if the kubelet is sure to admit the pod.
	Fits bool `json:"fits"`
	explain.Outcome
	Remedy *Remedy `json:"remedy,omitempty"`
	// Replicas is set where the workload, or --replicas, gives a number.
	Replicas *Replicas `json:"replicas,omitempty"`
	// Notes has what the answer could not take into account.
	Notes []string `json:"notes"`
}

// IsSureToFit makes it an Answer.
func (r Result) IsSureToFit() bool { return r.Fits }

// Ask judges a pod on the node of a snapshot. The pod must have its defaults.
func Ask(taken *snapshot.Snapshot, pod *corev1.Pod) Result {
	report, trimmed := taken.Report(), node.TrimPod(pod)
	kubelet := admission.New(report.Inventory)
	result := Result{
		Node: taken.Node, ReadAt: taken.Reading.At.UTC(), Policy: taken.Reading.Policy, Pod: pod.Name, QOSClass: pod.Status.QOSClass,
		Outcome: explain.Describe(kubelet.Admit(&trimmed)),
		Notes:   slices.Concat(explain.PodNotes(pod), kubelet.Caveats(&trimmed), snapshotNotes(taken, report, pod)),
	}
	if result.Notes == nil {
		result.Notes = []string{}
	}
	result.NotGuaranteedBecause = node.WhyNotGuaranteed(&pod.Spec)
	result.Fits = result.Verdict == admission.Admitted
	if len(result.Rejections) > 0 {
		result.Remedy = remedyFor(report, kubelet, &trimmed)
	}
	return result
}
