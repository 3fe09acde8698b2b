//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/hack/ociimage"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// The guest reaches no registry, so it is given this and ownImage under the names that the docs use.
const schedulerImage = "localhost/scheduler:test"

var (
	ownImage   = "localhost/" + product + ":" + version.String()
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// schedulerBinary is the scheduler of kubernetes-sigs/scheduler-plugins, if the user has one.
	schedulerBinary = os.Getenv("SCHEDULER")
)

func writeSchedulerImage(file string) error {
	image, err := ociimage.Build(v1.Config{}, ociimage.Variant{Arch: "amd64", Files: []ociimage.File{{Path: "bin/kube-scheduler", Source: schedulerBinary, Mode: 0o755}}})
	if err != nil {
		return err
	}
	return ociimage.WriteTar(file, schedulerImage, image)
}

// runSection runs the commands under one heading of a page, exactly as they stand there.
func runSection(t *testing.T, page, heading string) (output string) {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	must(t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	for _, block := range blocks {
		output += run(t, "sh", "-ec", block[1])
	}
	return output
}

func nameImage(t *testing.T, image string, names ...string) {
	t.Helper()
	guest(t, "ctr -n k8s.io images tag --force "+image+" "+strings.Join(names, " "))
}

// The first step of the page, which pushes the image, is covered by `make test-release`.
func TestInstallPage(t *testing.T) {
	const page = "docs/install.md"
	nameImage(t, ownImage, "registry.example.com/"+product+":v1", "registry.example.com/"+product+":v2")
	nameImage(t, realnode.WorkloadImage, "registry.k8s.io/pause:3.10")
	nameStockScheduler(t)
	t.Cleanup(func() { runSection(t, page, "Uninstall") })
	node.CutServices(true)
	t.Cleanup(func() { node.CutServices(false) })
	expectText(t, runSection(t, page, "2. Install the chart"), realnode.Name, healthy)
	expectText(t, runSection(t, page, "3. Install the plugin"), realnode.Name, "node-1")
	complete := `PATH="$HOME/.local/bin:$PATH" kubectl __complete nrt `
	expectText(t, run(t, "sh", "-ec", complete+`inspect ""`), realnode.Name)
	expectText(t, run(t, "sh", "-ec", complete+`why -n `+namespace+` ""`), product+"-")

	t.Run("a webhook that cannot be reached is named", testUnreachableWebhook)
	node.CutServices(false)
	expectText(t, runSection(t, page, "4. Check the gate"), "The API server reaches the gate's webhook", healthy)

	t.Run("a pod is placed by zone", func(t *testing.T) {
		startDevicePlugin(t)
		expectText(t, runSection(t, page, "5. Place a pod"), "placed-by-zone", "hugepages-2Mi", "example.com/nic")
		kubectl(t, "delete", "-f", "deploy/gate/example-pod.yaml")
	})
	awaitGates(t)
	t.Run("a pod that fits no zone waits", testGate)
	t.Run("an urgent pod preempts by zone", testPreemption)
	t.Run("with scheduler-plugins", func(t *testing.T) {
		if schedulerBinary == "" {
			t.Skip("SCHEDULER names no scheduler")
		}
		manifests := kubectl(t, "kustomize", "deploy/scheduler")
		nameImage(t, schedulerImage, regexp.MustCompile(`image: (\S+)`).FindStringSubmatch(manifests)[1])
		startDevicePlugin(t)
		runSection(t, page, "With scheduler-plugins")
		kubectl(t, "delete", "-f", "deploy/scheduler/example-pod.yaml")
		testNoRoomBesideInitContainer(t)
	})
	runSection(t, page, "Upgrade")
	awaitTruth(t)
}

// The page's later steps need KAI's own images.
func TestKAIPage(t *testing.T) {
	nameImage(t, ownImage, "registry.example.com/"+product+":v1")
	t.Cleanup(func() { runSection(t, "docs/install.md", "Uninstall") })
	expectText(t, runSection(t, "docs/kai.md", "1. Install the exporter"), healthy)
	kubectl(t, "apply", "--dry-run=server", "-f", "deploy/kai/example-pod.yaml")

	pod := largeInitPod()
	runPods(t, pod)
	follow[*corev1.Pod](t, node.Pods(workloadNamespace), pod.Name).until("its annotation", func(pod *corev1.Pod) bool {
		return pod.Annotations["kai.scheduler/numa-placement-observed"] == `[{"zone":"node-0","amount":{"cpu":"3","memory":"134217728"}}]`
	})
	expectText(t, execInExporter(t, product, "doctor"), healthy)
}

// testNoRoomBesideInitContainer leaves two CPUs in each zone, of which the kubelet's list makes three in zone 1.
// A pod of three would be bound and rejected if the object said so too.
func testNoRoomBesideInitContainer(t *testing.T) {
	placeholder, hidden, large := newPod("placeholder", "cpu=2", "memory=64Mi"), largeInitPod(), newPod("large", "cpu=3", "memory=64Mi")
	runPods(t, newPod("small", "cpu=1", "memory=64Mi"))
	runPods(t, placeholder)
	runPods(t, hidden)
	deletePods(t, placeholder)
	expectFreeCPUs(t, 2, 2)

	large.Spec.SchedulerName = topologyAware
	createPods(t, large)
	versions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), large.Name)
	waiting := versions.until("the scheduler's verdict", func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" || len(pod.Status.Conditions) > 0 && strings.Contains(pod.Status.Conditions[0].Message, "cannot align")
	})
	if waiting.Spec.NodeName != "" {
		t.Fatal("the pod was bound, though it fits no zone")
	}
	deletePods(t, hidden)
	started := versions.until("its start", func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })
	if started.Status.Phase != corev1.PodRunning {
		t.Errorf("the pod is %s: %s", started.Status.Phase, started.Status.Message)
	}
}
