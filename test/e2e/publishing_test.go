//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
)

const defaultPoll = 10 * time.Second

func testTouches(t *testing.T) {
	for range 5 {
		touchByExec(t, notifyFile)
	}
}

// testHook runs the hook's command as a runtime would. containerd itself reads no hook directory.
func testHook(t *testing.T) {
	data, err := os.ReadFile("../../deploy/hooks/rte-notify.json")
	must(t, err)
	var file struct {
		Hook struct {
			Path string
			Args []string
		}
	}
	must(t, json.Unmarshal(data, &file))
	acknowledged(t, func() { guest(t, file.Hook.Path+" "+strings.Join(file.Hook.Args[1:], " ")) })
}

// fingerprintOf is what the scheduler computes when these are the pods that it counts.
func fingerprintOf(t *testing.T, pods ...*corev1.Pod) string {
	t.Helper()
	fingerprint := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		must(t, fingerprint.Add(workloadNamespace, pod.Name))
	}
	return fingerprint.Sign()
}

func testFingerprint(t *testing.T) {
	versions := followTopology(t)
	fingerprint := func(object *topology) string {
		value := attribute(object, podfingerprint.Attribute)
		if annotation := object.Annotations[podfingerprint.Annotation]; value == "" || value != annotation {
			t.Fatalf("the fingerprint is %q, and its annotation %q", value, annotation)
		}
		return value
	}
	first := versions.next()
	idle := fingerprint(first)
	// Heartbeats show the passing time.
	versions.until("three polls", func(object *topology) bool {
		if got := fingerprint(object); got != idle {
			t.Fatalf("on an idle node the fingerprint went from %s to %s", idle, got)
		}
		return readAt(t, object).Sub(readAt(t, first)) > 3*defaultPoll
	})

	pod := newPod("guaranteed", "cpu=2", "memory=128Mi")
	runPods(t, pod)
	versions.until("the pod's fingerprint", func(object *topology) bool { return fingerprint(object) == fingerprintOf(t, pod) })
	deletePods(t, pod)
	versions.until("the idle fingerprint", func(object *topology) bool { return fingerprint(object) == idle })
}

func testDevicePlugin(t *testing.T) {
	startDevicePlugin(t)
	if got, want := publishedAmounts(awaitTruth(t))[in(1, devices.NIC)], (amount{2, 2}); got != want {
		t.Errorf("zone 1 has NICs %+v, want %+v", got, want)
	}
	killDevicePlugin(t)
	// The name must stay, at zero: the scheduler lets a request for a missing name pass.
	for _, zone := range awaitTruth(t).Zones {
		var names []string
		for _, r := range zone.Resources {
			names = append(names, r.Name)
		}
		expectText(t, strings.Join(names, " "), devices.NIC, devices.Dual)
	}
	expectDeadPluginNamed(t)
}

// runMixedPods starts one pod of each kind that holds resources differently.
func runMixedPods(t *testing.T) {
	startDevicePlugin(t)
	burstable := newPod("burstable", "cpu=1", "memory=128Mi")
	burstable.Spec.Containers[0].Resources.Requests = container("", "cpu=100m").Resources.Limits
	withSidecar := newPod("sidecar", "cpu=1", "memory=64Mi")
	sidecar := container("proxy", "cpu=1", "memory=64Mi")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	withSidecar.Spec.InitContainers = []corev1.Container{sidecar}
	runPods(t, burstable, withSidecar,
		newPod("guaranteed", "cpu=2", "memory=256Mi"),
		newPod("hugepages", "cpu=500m", "memory=64Mi", "hugepages-2Mi=32Mi"),
		newPod("devices", "cpu=1", "memory=64Mi", devices.NIC+"=1", devices.Dual+"=1", devices.Zoneless+"=1"),
		newPod("best-effort-device", devices.NIC+"=1"))
}

func expectFreeCPUs(t *testing.T, inZone0, inZone1 int64) {
	t.Helper()
	offered := publishedAmounts(awaitTruth(t))
	if got, want := [2]int64{offered[in(0, "cpu")].Available, offered[in(1, "cpu")].Available}, [2]int64{inZone0, inZone1}; got != want {
		t.Fatalf("the zones offer %v CPUs, want %v", got, want)
	}
}

// testLargeInitContainer takes every CPU on offer, and then finds that the kubelet has none left.
func testLargeInitContainer(t *testing.T) {
	hidden := largeInitPod()
	runPods(t, hidden)
	expectFreeCPUs(t, 0, 4)
	runPods(t, newPod("fills-zone-1", "cpu=4", "memory=64Mi"))
	expectFreeCPUs(t, 0, 0)

	// By their requests it still fits, so the scheduler binds it.
	if status := startPods(t, newPod("one-too-many", "cpu=1", "memory=64Mi"))[0].Status; status.Phase != corev1.PodFailed {
		t.Errorf("the kubelet had a CPU that was not on offer: the pod is %s", status.Phase)
	}
	deletePods(t, hidden)
	expectFreeCPUs(t, 3, 0)
}
