// Package clusterwide is fit for all nodes at once. It stands apart because the exporter does not link it.
package clusterwide

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/why"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// answer is the answer of every node for one template. Its survey is that of one more pod.
type answer struct {
	survey.Survey
	// Fits agrees with the exit status. In the JSON it takes the place of the survey's.
	Fits      bool               `json:"fits"`
	DependsOn []string           `json:"dependsOn,omitempty"`
	Replicas  *workload.Replicas `json:"replicas,omitempty"`

	decision workload.Decision
}

// IsSureToFit makes it a fit.Answer.
func (r answer) IsSureToFit() bool { return r.Fits }

// Print shows the nodes by cause, and then how many replicas fit.
func (r answer) Print(out screen.Screen) {
	if r.decision.IsRunning {
		fit.PrintRunning(out, r.Pod, r.decision)
		return
	}
	shown := r.Survey
	if shown.Fits && len(r.DependsOn) > 0 {
		shown.State = "may or may not fit"
	}
	why.Print(out, shown)
	out.Notes("The outcome depends on", screen.Yellow, r.DependsOn)
	fit.PrintReplicas(out, r.decision)
}

// Show prints the answer of all nodes. It returns command.ErrReported unless each template is sure to fit.
func Show(p command.Process, c *fit.Command, source *cluster.Source, rule fingerprint.Rule, w manifest.Workload) error {
	return c.Conclude(p, w, func(q *workload.Question, t manifest.Template) fit.Answer {
		// The nodes' versions differ, so none of them tells the API server's.
		pod, variant := t.PodFor(0)
		result := answer{Survey: survey.OfManifest(source, rule, pod)}
		if variant != nil && survey.OfManifest(source, rule, variant.Pod).Fits != result.Survey.Fits {
			t.AddDoubt(variant.DependsOn)
		}
		evidence := workload.Evidence{Pod: pod, PodFits: result.Survey.Fits, HasVariant: variant != nil}
		addNodes(&evidence, source, result.Groups)
		result.decision = q.Decide(t, evidence)
		result.Fits = result.decision.Fits
		result.DependsOn = result.decision.Doubts
		result.Replicas = result.decision.Replicas
		result.Notes = append(result.Notes, slices.Concat(q.Notes, t.Notes)...)
		return result
	})
}

// addNodes adds the nodes that the pod may go to. Of those, new replicas are counted only where the object is current.
func addNodes(e *workload.Evidence, source *cluster.Source, groups []survey.Group) {
	isAllowed := map[string]bool{}
	isCurrent := map[string]bool{}
	for _, group := range groups {
		for _, n := range group.Nodes {
			isAllowed[n.Name] = group.Cause != survey.RuledOut
			isCurrent[n.Name] = n.Kubelet != "" && group.Cause != survey.Stale
		}
	}
	for _, info := range source.NodeInfos() {
		for _, pod := range info.Pods {
			if isAllowed[info.Name] && !pod.Finished() && !pod.IsTerminating {
				e.Existing = append(e.Existing, &pod.Pod)
			}
		}
		if isCurrent[info.Name] && info.Object != nil {
			e.Nodes = append(e.Nodes, workload.Node{Name: info.Name, Kubelet: info.Kubelet()})
		}
	}
}
