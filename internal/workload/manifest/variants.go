package manifest

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	// podLevelByDefaultSince is the release from which the API server keeps spec.resources without a feature gate.
	podLevelByDefaultSince node.KubeletVersion = 34
	// emptyPodLevelIgnoredSince is the release that fixed kubernetes#135082. Before it, an empty spec.resources decided
	// the QoS class like any other, which made the pod BestEffort.
	emptyPodLevelIgnoredSince node.KubeletVersion = 37
)

// Variant is another pod that the API server may make of a template.
type Variant struct {
	Pod *corev1.Pod
	// DependsOn names what decides between the two.
	DependsOn string
}

// PodFor returns the pod that a kubelet would most likely get, and the one that it may get instead, if any.
// The API server is at least as new as the kubelet, whose version may be 0 for unknown.
func (t *Template) PodFor(version node.KubeletVersion) (likely *corev1.Pod, other *Variant) {
	own := t.Pod.Spec.Resources
	if t.IsFromServer || own == nil {
		return t.Pod, nil
	}
	changed := t.Pod.DeepCopy()
	if len(own.Limits)+len(own.Requests) > 0 {
		if version >= podLevelByDefaultSince {
			return t.Pod, nil
		}
		changed.Spec.Resources = nil
		changed.Status.QOSClass = node.QOSClassOfSpec(&changed.Spec)
		return t.Pod, &Variant{
			changed, "whether the API server keeps spec.resources: before 1.34 it needs the feature gate PodLevelResources",
		}
	}
	if version >= emptyPodLevelIgnoredSince {
		return t.Pod, nil
	}
	const dependsOn = "the API server's version: from 1.34 to 1.36 an empty spec.resources makes the pod BestEffort, so remove that field"
	changed.Status.QOSClass = corev1.PodQOSBestEffort
	if version >= podLevelByDefaultSince {
		return changed, &Variant{t.Pod, dependsOn}
	}
	return t.Pod, &Variant{changed, dependsOn}
}
