//go:build e2e

package chart

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestOnlyTheAnnotationsOfItsOwnNodesPodsCanBePatched(t *testing.T) {
	const key, groupsKey = "kai.scheduler/numa-placement-observed", "kai.scheduler/numa-memory-groups-observed"
	cluster, ctx := startCluster(t), t.Context()
	kubectl(t, cluster, template(t, "--set", "scheduler.name=kai"), "apply", "-f", "-")

	uids := map[string]types.UID{}
	for name, node := range map[string]string{"plain": "own", "marked": "own", "far": "other", "unbound": ""} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.PodSpec{NodeName: node, ServiceAccountName: "exporter", AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		if name == "marked" {
			pod.Labels, pod.Annotations, pod.Finalizers = map[string]string{"a": "b"}, map[string]string{"a": "b", key: "old"}, []string{"example.com/a"}
		}
		pod, err := cluster.Pods("default").Create(ctx, pod, metav1.CreateOptions{})
		testfiles.Must(t, err)
		uids[name] = pod.UID
	}
	exporter := asExporter(t, cluster)
	patch := func(pod, body string, dryRun ...string) error {
		_, err := exporter.Pods("default").Patch(ctx, pod, types.MergePatchType, []byte(body), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	annotate := func(pod string) string {
		return fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:"new",%q:"[]"}}}`, uids[pod], key, groupsKey)
	}

	const otherNode, otherField = "only the pods on the node", "nothing of a pod but the annotation"
	awaitAnswer(t, otherNode, func() string { return fmt.Sprint(patch("far", annotate("far"), metav1.DryRunAll)) })
	for name, test := range map[string]struct{ pod, patch, refusal string }{
		"a first annotation":         {"plain", annotate("plain"), ""},
		"a changed annotation":       {"marked", annotate("marked"), ""},
		"another node's pod":         {"far", annotate("far"), otherNode},
		"a pod on no node":           {"unbound", annotate("unbound"), otherNode},
		"an image":                   {"plain", `{"spec":{"containers":[{"name":"app","image":"other"}]}}`, otherField},
		"a deadline":                 {"plain", `{"spec":{"activeDeadlineSeconds":1}}`, otherField},
		"a new label":                {"plain", `{"metadata":{"labels":{"a":"b"}}}`, otherField},
		"a removed label":            {"marked", `{"metadata":{"labels":null}}`, otherField},
		"another annotation added":   {"plain", `{"metadata":{"annotations":{"a":"b","` + key + `":"x"}}}`, otherField},
		"another annotation of KAI":  {"plain", `{"metadata":{"annotations":{"kai.scheduler/numa-placement-predicted":"x"}}}`, otherField},
		"another annotation changed": {"marked", `{"metadata":{"annotations":{"a":"c"}}}`, otherField},
		"another annotation removed": {"marked", `{"metadata":{"annotations":{"a":null}}}`, otherField},
		"a new finalizer":            {"plain", `{"metadata":{"finalizers":["example.com/a"]}}`, otherField},
		"a removed finalizer":        {"marked", `{"metadata":{"finalizers":null}}`, otherField},
		"an owner":                   {"plain", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"x","uid":"x"}]}}`, otherField},
	} {
		switch err := patch(test.pod, test.patch); {
		case test.refusal == "" && err != nil:
			t.Errorf("%s is refused: %v", name, err)
		case test.refusal != "" && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), test.refusal)):
			t.Errorf("%s: got %v, want a refusal with %q", name, err, test.refusal)
		}
	}
}

func TestPermissionsComeOnlyWithTheirFeature(t *testing.T) {
	annotating := []string{"annotatePods: true", "verbs: [patch]", "name: exporter-annotation"}
	dra := []string{"draDevices: true", "resourceslices"}
	for values, want := range map[string][]string{
		"scheduler.name=scheduler-plugins":                nil,
		"scheduler.name=kai":                              append(annotating, "name: kai"),
		"scheduler.name=kai,admissionPolicy=false":        append(annotating, "name: kai"),
		"scheduler.name=kai,scheduler.annotatePods=false": {"name: kai"},
		"scheduler.annotatePods=true":                     annotating,
		"dra.enabled=true":                                dra,
	} {
		rendered := template(t, "--set", values)
		for _, text := range slices.Concat(annotating, dra, []string{"name: kai"}) {
			if got := strings.Contains(rendered, text); got != slices.Contains(want, text) {
				t.Errorf("with %s, the presence of %q is %t", values, text, got)
			}
		}
	}
}
