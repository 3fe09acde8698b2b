// Package clusterwide is fit for all nodes at once. It stands apart because the exporter does not link it.
package clusterwide

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/why"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// answer is the answer of every node for one template.
type answer struct {
	survey.Survey
	Replicas *fit.Replicas `json:"replicas,omitempty"`
}

// IsSureToFit makes it a fit.Answer.
func (r answer) IsSureToFit() bool { return r.Fits }

// Print shows the nodes by cause, and then how many replicas fit.
func (r answer) Print(out screen.Screen) {
	why.Print(out, r.Survey)
	r.Replicas.Print(out)
}

// Show prints the answer of all nodes. It returns command.ErrReported unless each template fits somewhere.
func Show(p command.Process, c *fit.Command, source *cluster.Source, rule fingerprint.Rule, workload manifest.Workload) error {
	return c.Conclude(p, workload, func(t manifest.Template) fit.Answer {
		result := answer{Survey: survey.OfManifest(source, rule, t.Pod)}
		result.Notes = slices.Concat(workload.Notes, result.Notes)
		result.Replicas = countOnCluster(source, t, result.Groups)
		return result
	})
}

// countOnCluster counts only on nodes that the pod may go to, and whose numbers are there and not known to be old.
func countOnCluster(source *cluster.Source, t manifest.Template, groups []survey.Group) *fit.Replicas {
	isCounted := map[string]bool{}
	for _, group := range groups {
		for _, n := range group.Nodes {
			isCounted[n.Name] = n.Kubelet != "" && group.Cause != survey.Stale
		}
	}
	var kubelets []*admission.Node
	running := 0
	for _, member := range source.Members() {
		for _, pod := range member.Pods {
			if !pod.Finished() && t.Owns(pod.Name) {
				running++
			}
		}
		if t.Replicas > 0 && isCounted[member.Name] && member.Object != nil {
			kubelets = append(kubelets, member.Kubelet())
		}
	}
	return fit.CountReplicas(t, running, kubelets)
}
