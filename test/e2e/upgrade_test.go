//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

var previous = flag.String("previous", "", "the `directory` with an earlier release's source and its image, for TestUpgrade")

// TestUpgrade is `make test-upgrade`. It upgrades as docs/install.md says, beside pods that hold every kind of resource.
func TestUpgrade(t *testing.T) {
	if *previous == "" {
		t.Skip("run it with `make test-upgrade`")
	}
	nameImage(t, "localhost/"+product+":previous", "registry.example.com/"+product+":v1")
	nameImage(t, ownImage, "registry.example.com/"+product+":v2")
	nameStockScheduler(t)
	runMixedPods(t)
	for _, scheduler := range []string{"scheduler-plugins", "kai"} {
		t.Run(scheduler, func(t *testing.T) { testUpgrade(t, scheduler) })
	}
}

func testUpgrade(t *testing.T, scheduler string) {
	values := "image.repository=registry.example.com/" + product + ",image.tag=v1,scheduler.name=" + scheduler +
		",gate.enabled=true,gate.scheduler.enabled=" + strconv.FormatBool(scheduler != "kai")
	deploy(t, func() { helm(t, "install", product, filepath.Join(*previous, "deploy/chart"), "--set", values) }, func() { helm(t, "uninstall", product) })
	expectText(t, execInExporter(t, product, "--version"), "previous")
	kubectl(t, "rollout", "status", "--namespace", namespace, "deployment/"+gateName)
	// The node's totals have room for this pod, but each zone has less free memory.
	tooLarge := newPod("too-large", "cpu=100m", fmt.Sprint("memory=", mostFreeMemory(t)+1<<20))
	createPods(t, tooLarge)
	expectRefusal := func() {
		poll(t, func() bool { return strings.Contains(kubectl(t, "describe", "pod", tooLarge.Name), "topology gate: ") })
		if bound := kubectl(t, "get", "pod", tooLarge.Name, "-o", "jsonpath={.spec.nodeName}"); bound != "" {
			t.Error("a pod that fits no zone was bound")
		}
	}
	expectRefusal()
	before := awaitTruth(t)
	containers := func() string {
		return kubectl(t, "get", "pods", "--namespace", workloadNamespace, "-o",
			`jsonpath={range .items[*]}{.metadata.uid} {.status.phase} {.status.containerStatuses[*].containerID}{"\n"}{end}`)
	}
	running := containers()

	for _, object := range versionsDuring(t, func() { runSection(t, "docs/install.md", "Upgrade") }) {
		if diff := cmp.Diff(publishedAmounts(before), publishedAmounts(object)); diff != "" || object.UID != before.UID {
			t.Errorf("version %s is another object, or has other amounts:\n%s", object.ResourceVersion, diff)
		}
		for _, name := range []string{podfingerprint.Attribute, "topologyManagerPolicy", "topologyManagerScope"} {
			expectAttributes(t, object, map[string]string{name: attribute(before, name)})
		}
	}
	expectText(t, execInExporter(t, product, "--version"), version.String())
	if diff := cmp.Diff(running, containers()); diff != "" {
		t.Errorf("pods were disturbed:\n%s", diff)
	}
	if scheduler == "kai" {
		follow[*corev1.Pod](t, node.Pods(workloadNamespace), "guaranteed").until("both annotations", func(pod *corev1.Pod) bool {
			return pod.Annotations["kai.scheduler/numa-placement-observed"] != "" && pod.Annotations["kai.scheduler/numa-memory-groups-observed"] != ""
		})
	}
	expectText(t, execInExporter(t, product, "doctor"), healthy)
	if scheduler != "kai" {
		awaitGates(t)
	}
	expectText(t, kubectl(t, "nrt", "doctor"), "The API server reaches the gate's webhook")
	expectRefusal()
}

func mostFreeMemory(t *testing.T) int64 {
	offered := publishedAmounts(awaitTruth(t))
	return max(offered[in(0, "memory")].Available, offered[in(1, "memory")].Available)
}
