//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/hack/ociimage"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

const (
	gateName = product + "-gate"
	// stockSchedulerImage holds the kube-scheduler of the node's version.
	stockSchedulerImage = "localhost/kube-scheduler:test"
	noZoneHasRoom       = "topology gate: no zone has room"
)

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// writeStockSchedulerImage adds the libraries that the program loads, since not every build of it is static.
func writeStockSchedulerImage(file string) error {
	program := filepath.Join(*kubernetes, "kube-scheduler")
	files := []ociimage.File{{Path: "bin/kube-scheduler", Source: program, Mode: 0o755}}
	libraries, _ := exec.CommandContext(context.Background(), "ldd", program).Output()
	paths := sets.New("/lib64/ld-linux-x86-64.so.2")
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		paths.Insert(match[1])
	}
	for _, path := range sets.List(paths) {
		files = append(files, ociimage.File{Path: strings.TrimPrefix(filepath.Clean(path), "/"), Source: path, Mode: 0o755})
	}
	image, err := ociimage.Build(v1.Config{Env: []string{"PATH=/bin"}}, ociimage.Variant{Arch: "amd64", Files: files})
	if err != nil {
		return err
	}
	return ociimage.WriteTar(file, stockSchedulerImage, image)
}

// nameStockScheduler gives the guest that image under the name which the chart works out.
func nameStockScheduler(t *testing.T) {
	object, err := node.Nodes().Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	nameImage(t, stockSchedulerImage, "registry.k8s.io/kube-scheduler:"+regexp.MustCompile(`v[\d.]+`).FindString(object.Status.NodeInfo.KubeletVersion))
}

func poll(t *testing.T, holds func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(deadline(t), 100*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil }))
}

// awaitGates returns once the webhook and the scheduler are ready.
func awaitGates(t *testing.T) {
	t.Helper()
	for _, name := range []string{gateName, gateName + "-scheduler"} {
		kubectl(t, "rollout", "status", "--namespace", namespace, "deployment/"+name)
	}
}

// testUnreachableWebhook needs a node whose Services have been cut since before the gate was installed.
func testUnreachableWebhook(t *testing.T) {
	findings, err := try(t, "kubectl", "nrt", "doctor")
	if err == nil {
		t.Error("doctor passes")
	}
	expectText(t, findings, "judges no binding", "cannot reach the gate's Service", "gate.hostNetwork=true")
}

// deployPinned creates a Deployment of one Guaranteed pod.
func deployPinned(t *testing.T, name, scheduler, cpus string) (remove func()) {
	template := newPod("", "cpu="+cpus, "memory=64Mi").Spec
	template.RestartPolicy = corev1.RestartPolicyAlways
	template.SchedulerName = scheduler
	template.HostNetwork = true
	deployment := appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	deployment.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: deployment.Spec.Selector.MatchLabels}, Spec: template}
	manifest, err := json.Marshal(deployment)
	must(t, err)
	kubectl(t, "create", "-f", save(t, "deployment.json", string(manifest)))
	remove = func() { kubectl(t, "delete", "deployment", name, "--cascade=foreground", "--ignore-not-found") }
	t.Cleanup(remove)
	return remove
}

func podsOf(t *testing.T, deployment string) []corev1.Pod {
	pods, err := node.Pods(workloadNamespace).List(deadline(t), metav1.ListOptions{LabelSelector: "app=" + deployment})
	must(t, err)
	return pods.Items
}

// awaitRefusal returns a Deployment's one pod once its events have the gate's reason. It must never have had another.
func awaitRefusal(t *testing.T, deployment string) (name string) {
	poll(t, func() bool {
		_, events, _ := strings.Cut(kubectl(t, "describe", "pods", "-l", "app="+deployment), "\nEvents:")
		for i, pod := range podsOf(t, deployment) {
			name = pod.Name
			if i > 0 || pod.Spec.NodeName != "" {
				t.Fatalf("a pod was bound:\n%s", kubectl(t, "get", "pods", "-o", "wide"))
			}
		}
		return strings.Contains(events, noZoneHasRoom)
	})
	return name
}

// testGate needs the chart with its gate, on a node whose zones have all their 3 and 4 CPUs.
func testGate(t *testing.T) {
	// This leaves 2 CPUs in each zone.
	blocker := newPod("blocker", "cpu=2", "memory=64Mi")
	runPods(t, newPod("small", "cpu=1", "memory=64Mi"))
	runPods(t, newPod("placeholder", "cpu=2", "memory=64Mi"))
	runPods(t, blocker)
	deletePods(t, newPod("placeholder"))
	expectFreeCPUs(t, 2, 2)

	remove := deployPinned(t, "large", corev1.DefaultSchedulerName, "3")
	name := awaitRefusal(t, "large")
	expectText(t, kubectl(t, "describe", "pod", name), "node-0 lacks 1 CPU; node-1 lacks 1 CPU")
	expectText(t, kubectl(t, "nrt", "why", name), "(priority 0)")
	remove()

	deployPinned(t, "large", gateproc.SchedulerName, "3")
	name = awaitRefusal(t, "large")
	versions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), name)
	must(t, node.Pods(workloadNamespace).Delete(deadline(t), blocker.Name, metav1.DeleteOptions{}))
	expectStart(t, versions.until("its start", hasLeftPending))
}

func hasLeftPending(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending }

func expectStart(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	if pod.Status.Phase != corev1.PodRunning {
		t.Errorf("%s is %s: %s", pod.Name, pod.Status.Phase, pod.Status.Message)
	}
}
