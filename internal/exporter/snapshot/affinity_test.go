package snapshot

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// The kubelet uses this library.
func TestNodeAffinityAgreesWithTheLibrary(t *testing.T) {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1", Labels: map[string]string{"pool": "gpu", "cores": "8"}}}
	terms := func(list string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + list + "]}}}"
	}
	for _, spec := range []string{
		"{}", "nodeSelector: {pool: gpu}", "nodeSelector: {pool: cpu}", "affinity: {nodeAffinity: {}}", terms(""), terms("{}"),
		terms("{matchExpressions: [{key: pool, operator: In, values: [cpu]}]}, {matchExpressions: [{key: pool, operator: Exists}]}"),
		terms("{matchExpressions: [{key: pool, operator: NotIn, values: [cpu]}, {key: cores, operator: DoesNotExist}]}"),
		terms("{matchExpressions: [{key: cores, operator: Gt, values: ['4']}, {key: cores, operator: Lt, values: ['9']}]}"),
		terms("{matchFields: [{key: metadata.name, operator: In, values: [worker-1]}]}"),
		terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [worker-1]}]}"),
	} {
		var pod corev1.Pod
		testfiles.Must(t, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
		want, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(object)
		testfiles.Must(t, err)
		if got := matchesNode(&pod.Spec, object); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
}
