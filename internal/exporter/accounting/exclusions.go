package accounting

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Exclusions are what the operator has chosen to leave out of the numbers.
type Exclusions struct {
	// Namespace, if set, excludes the pods of every other.
	Namespace         string                `json:"namespace,omitempty"`
	ExcludedPods      []PodPattern          `json:"excludedPods,omitempty"`
	ExcludedResources []corev1.ResourceName `json:"excludedResources,omitempty"`
}

// PodPattern matches pods by two shell patterns.
type PodPattern struct {
	Namespace string `json:"namespacePattern" yaml:"namespacePattern"`
	Name      string `json:"namePattern" yaml:"namePattern"`
}

func (e Exclusions) excludes(pod node.PodName) bool {
	if e.Namespace != "" && e.Namespace != pod.Namespace {
		return true
	}
	return slices.ContainsFunc(e.ExcludedPods, func(pattern PodPattern) bool {
		// A malformed pattern is refused at start.
		namespace, _ := path.Match(pattern.Namespace, pod.Namespace)
		name, _ := path.Match(pattern.Name, pod.Name)
		return namespace && name
	})
}
