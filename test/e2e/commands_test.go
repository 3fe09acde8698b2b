//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// testCommands uses the subcommands as the docs do, with no flags, and saves their output beside the logs.
func testCommands(t *testing.T) {
	findings := execInExporter(t, product, "doctor")
	save(t, "doctor.txt", findings)
	expectText(t, findings, healthy, "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d/10-options.conf")

	startDevicePlugin(t)
	running := []*corev1.Pod{largeInitPod(), newPod("database", "cpu=2", "memory=512Mi", "hugepages-2Mi=64Mi"), newPod("router", "cpu=1", "memory=256Mi", devices.NIC+"=1")}
	runPods(t, running[0])
	runPods(t, running[1:]...)
	touchByExec(t, notifyFile)

	inspect := execInExporter(t, product, "inspect")
	save(t, "inspect.txt", inspect)
	expectText(t, inspect, "node-0", "node-1", "large-init", "database", "router", devices.NIC, "hidden")
	expectText(t, execInExporter(t, product, "doctor"), healthy)

	snapshot := save(t, "snapshot.json", execInExporter(t, product, "inspect", "--save", "-"))
	// The first line has the time.
	_, view, _ := strings.Cut(inspect, "\n")
	expectText(t, run(t, product, "inspect", "--from", snapshot), view)

	nodes := run(t, product, "nodes")
	save(t, "nodes.txt", nodes)
	expectText(t, nodes, realnode.Name, "node-0", "node-1")
	expectText(t, kubectl(t, "nrt"), realnode.Name, "node-0", "node-1")
	save(t, "object.yaml", kubectl(t, "get", "noderesourcetopologies", realnode.Name, "-o", "yaml"))

	expectText(t, kubectl(t, "nrt", "inspect", realnode.Name), view)
	expectText(t, kubectl(t, "nrt", "doctor", realnode.Name), healthy)
	explainRejection(t, running)
}

// explainRejection needs a node with one free CPU, in zone 1, and one free NIC there.
func explainRejection(t *testing.T, running []*corev1.Pod) {
	pod := newPod("dpdk", "cpu=1", "memory=256Mi", devices.NIC+"=2")
	manifest, err := json.Marshal(pod)
	must(t, err)
	answer, err := try(t, "kubectl", "nrt", "fit", realnode.Name, "-f", save(t, "pod.json", string(manifest)))
	save(t, "fit.txt", answer)
	if expectText(t, answer, "does not fit on node worker-1: TopologyAffinityError", "End 1 pod"); err == nil {
		t.Error("fit exits 0")
	}

	// The default scheduler sees only that the node as a whole has room.
	if reason := startPods(t, pod)[0].Status.Reason; reason != "TopologyAffinityError" {
		t.Fatalf("the kubelet says %q", reason)
	}
	// The scheduler goes on hashing a rejected pod, even if an older kubelet has erased its QoS class.
	want := fingerprintOf(t, append(running, pod)...)
	followTopology(t).until("the rejected pod's fingerprint", func(object *topology) bool { return attribute(object, podfingerprint.Attribute) == want })
	awaitTruth(t)
	answer = kubectl(t, "nrt", "why", pod.Name)
	save(t, "why.txt", answer)
	expectText(t, answer, "was rejected by the kubelet of worker-1", "default-scheduler, knows nothing of zones", "node-0 lacks 1 CPU; node-1 lacks 1 "+devices.NIC)
}
