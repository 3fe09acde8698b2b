//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// awaitAnswer repeats a command of the plugin until its output, with its exit status, has all the parts.
func awaitAnswer(t *testing.T, command string, parts ...string) (answer string) {
	t.Helper()
	err := wait.PollUntilContextCancel(deadline(t), time.Second, true, func(context.Context) (bool, error) {
		output, err := try(t, "kubectl", append([]string{"nrt"}, strings.Fields(command)...)...)
		answer = fmt.Sprint(output, err)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(answer, part) }), nil
	})
	if err != nil {
		t.Fatalf("%s does not say all of %q:\n%s", command, parts, answer)
	}
	save(t, strings.Fields(command)[0]+".txt", answer)
	return answer
}

func savePod(t *testing.T, pod *corev1.Pod) string {
	t.Helper()
	manifest, err := json.Marshal(pod)
	must(t, err)
	return save(t, pod.Name+".json", string(manifest))
}

// expectDeadPluginNamed follows the end of the device plugin.
func expectDeadPluginNamed(t *testing.T) {
	const named = "device plugin of " + devices.NIC
	pod := newPod("needs-nic", "cpu=1", "memory=64Mi", devices.NIC+"=1")
	createPods(t, pod)
	awaitAnswer(t, "why "+pod.Name, named)
	awaitAnswer(t, "fit "+realnode.Name+" -f "+savePod(t, pod), named, "exit status 1")
	awaitAnswer(t, "doctor", "fail: dead device plugin", devices.NIC, "exit status 1")
	awaitAnswer(t, "doctor "+realnode.Name, "fail    device plugins", "exit status 1")
}

func testSurge(t *testing.T) {
	template := newPod("", "cpu=4", "memory=64Mi").Spec
	template.RestartPolicy = corev1.RestartPolicyAlways
	spec, err := json.Marshal(template)
	must(t, err)
	t.Cleanup(func() { kubectl(t, "delete", "deployment", "web", "--cascade=foreground") })
	kubectl(t, "create", "-f", save(t, "web.yaml", fmt.Sprintf(
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: %s}}}", spec)))
	kubectl(t, "rollout", "status", "deployment/web")
	kubectl(t, "rollout", "restart", "deployment/web")
	awaitAnswer(t, "why deploy/web", "Deployment/web in default: 1 pod", "surge of a rollout", "the node as a whole has no room", "maxSurge: 0", "1 pod admitted")
}

func testGather(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "ticket.tar.gz")
	expectText(t, kubectl(t, "nrt", "gather", realnode.Name, "absent", "-o", archive), "missing nodes/absent/snapshot.json", "Wrote "+archive)
	expectText(t, run(t, "tar", "tzf", archive), "versions.json", "findings.json", "objects.json", "events.json", "configmap-", "/exporter.log", "/relay.log",
		"nodes/worker-1/snapshot.json", "nodes/worker-1/doctor.json", "missing.txt")
	expectText(t, run(t, "tar", "xzOf", archive, "--wildcards", "*/exporter.log"), "tracking node resources")
}

// testExporterIsGone leaves the node without one, so it comes last.
func testExporterIsGone(t *testing.T) {
	large := newPod("large", "cpu=4", "memory=64Mi")
	runPods(t, large)
	awaitTruth(t)
	kubectl(t, "patch", "--namespace", namespace, daemonSet, "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"exporter":"elsewhere"}}}}}`)
	awaitAnswer(t, "nodes", "no exporter is running")
	deletePods(t, large)
	waiting := newPod("waiting", "cpu=4", "memory=64Mi")
	waiting.Spec.SchedulerName = "absent"
	createPods(t, waiting)
	if answer := awaitAnswer(t, "why waiting", "On worker-1 no exporter is running"); strings.Contains(answer, "instead of") {
		t.Errorf("there is advice from old numbers:\n%s", answer)
	}
	awaitAnswer(t, "doctor", "fail: no exporter is running, on 1 node", "exit status 1")
}
