package fit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Result is one node's answer for one template. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	Node     string             `json:"node"`
	ReadAt   time.Time          `json:"readAt"`
	Policy   node.Policy        `json:"policy"`
	Pod      string             `json:"pod"`
	QOSClass corev1.PodQOSClass `json:"qosClass"`
	// NotGuaranteedBecause names the container, and what it lacks.
	NotGuaranteedBecause string `json:"notGuaranteedBecause,omitempty"`
	// Fits agrees with the exit status. The Outcome is that of one more pod, even where all replicas run already.
	Fits bool `json:"fits"`
	explain.Outcome
	Remedy *Remedy `json:"remedy,omitempty"`
	// Replicas is set where the workload, or --replicas, gives a number.
	Replicas *workload.Replicas `json:"replicas,omitempty"`
	// Notes has what the answer could not take into account.
	Notes []string `json:"notes"`

	decision workload.Decision
}

// IsSureToFit makes it an Answer.
func (r Result) IsSureToFit() bool { return r.Fits }

// Ask judges a pod on the node of a snapshot. The pod must have its defaults.
func Ask(taken *snapshot.Snapshot, pod *corev1.Pod) Result {
	report := taken.Report()
	trimmed := node.TrimPod(pod)
	kubelet := admission.New(report.Inventory)
	result := Result{
		Node:                 taken.Node,
		ReadAt:               taken.Reading.At.UTC(),
		Policy:               taken.Reading.Policy,
		Pod:                  pod.Name,
		QOSClass:             pod.Status.QOSClass,
		NotGuaranteedBecause: whyNotGuaranteed(pod),
		Outcome:              explain.Describe(kubelet.Admit(&trimmed)),
		Notes:                []string{},
	}
	result.Notes = append(result.Notes,
		slices.Concat(explain.PodNotes(pod), kubelet.Caveats(&trimmed), snapshotNotes(taken, report, pod))...)
	if len(result.Rejections) > 0 {
		result.Remedy = remedyFor(report, kubelet, &trimmed)
	}
	result.Fits = result.Verdict == admission.Admitted
	if result.Fits && kubelet.Aligns(&trimmed) {
		result.dependOn(uncountedHoldings(report)...)
	}
	for _, name := range workload.AwaitedPlugins(report, &trimmed) {
		result.dependOn("the device plugin of " + string(name) + ", which has not registered since the kubelet started a moment ago")
	}
	return result
}

// answerFor adds to the verdict on one pod what the template and the other replicas have to say.
func answerFor(taken *snapshot.Snapshot, q *workload.Question, t manifest.Template) Result {
	inventory := taken.Report().Inventory
	pod, variant := t.PodFor(inventory.Version)
	result := Ask(taken, pod)
	if variant != nil && Ask(taken, variant.Pod).Verdict != result.Verdict {
		result.dependOn(variant.DependsOn)
	}
	evidence := workload.Evidence{
		Pod: pod, PodFits: result.Fits, HasVariant: variant != nil,
		Nodes: []workload.Node{{Name: taken.Node, Kubelet: admission.New(inventory)}},
	}
	for _, assigned := range inventory.AssignedPods {
		if assigned.Pod != nil {
			evidence.Existing = append(evidence.Existing, assigned.Pod)
		}
	}
	result.decision = q.Decide(t, evidence)
	result.Notes = append(result.Notes, slices.Concat(q.Notes, t.Notes)...)
	if result.Verdict == admission.Rejected {
		result.Notes = append(result.Notes, asNotes(result.decision.Doubts)...)
	} else {
		result.dependOn(result.decision.Doubts...)
	}
	result.Replicas = result.decision.Replicas
	result.Fits = result.decision.Fits
	return result
}

// dependOn makes the verdict uncertain, if there are any doubts.
func (r *Result) dependOn(doubts ...string) {
	if len(doubts) > 0 {
		r.Verdict = admission.Uncertain
		r.Fits = false
		r.DependsOn = append(r.DependsOn, doubts...)
	}
}

func whyNotGuaranteed(pod *corev1.Pod) string {
	because := node.WhyNotGuaranteed(&pod.Spec)
	if because == "" && pod.Status.QOSClass != corev1.PodQOSGuaranteed {
		return "before Kubernetes 1.37 its empty spec.resources makes it BestEffort"
	}
	return because
}
