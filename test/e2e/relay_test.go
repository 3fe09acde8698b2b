//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// relayPID leaves out the liveness probe, which is the same program.
const relayPID = `$(for pid in $(pidof kubelet-relay); do grep -q -e --check /proc/$pid/cmdline || echo $pid; done)`

// awaitDoctor returns when doctor's findings hold the text.
func awaitDoctor(t *testing.T, text string) {
	t.Helper()
	var findings string
	if err := wait.PollUntilContextCancel(deadline(t), time.Second, true, func(context.Context) (bool, error) {
		findings, _ = try(t, "kubectl", execArgs(product, "doctor")...)
		return strings.Contains(findings, text), nil
	}); err != nil {
		t.Fatalf("doctor never said %q:\n%s", text, findings)
	}
}

func testRelayIsConfined(t *testing.T) {
	expectText(t, guest(t, "cat /proc/"+relayPID+"/status"), "CapBnd:\t0000000000000000", "Seccomp_filters:\t2")
	if mounts := guest(t, "cat /proc/"+relayPID+"/mounts"); strings.Contains(mounts, "run/secrets/kubernetes.io") {
		t.Errorf("the relay has a token:\n%s", mounts)
	}
	if log := kubectl(t, "logs", "--namespace", namespace, daemonSet, "--container", "relay"); strings.Contains(log, "running without") {
		t.Errorf("the relay has not restricted itself:\n%s", log)
	}
	t.Logf("Peak RSS:\n%s", guest(t, "grep -e Name -e VmHWM /proc/"+relayPID+"/status /proc/$(pidof "+product+")/status -h"))
}

func testSymlinkLeadsNowhere(t *testing.T) {
	runSecretHolder(t, "linked")
	guest(t, `cd /var/lib/kubelet
		secret=$(echo pods/*/volumes/kubernetes.io~secret/secret/password)
		grep -q `+secretValue+` "$secret"
		ln -s "$secret" .link
		cp -p memory_manager_state .kept
		mv .link memory_manager_state`)
	defer guest(t, "cd /var/lib/kubelet; mv .kept memory_manager_state")
	awaitDoctor(t, "open /var/lib/kubelet/memory_manager_state: it is a symbolic link")
	if found := credentialsUnder(t, exporterRoot); found != "" {
		t.Errorf("the exporter's container holds credentials:\n%s", found)
	}
}

func testStuckRelay(t *testing.T) {
	name := strings.TrimSpace(kubectl(t, "get", "pods", "--namespace", namespace, "-o", "jsonpath={.items[0].metadata.name}"))
	pod := follow[*corev1.Pod](t, node.Pods(namespace), name)
	guest(t, "kill -STOP "+relayPID)
	awaitDoctor(t, "the relay has done nothing")
	expectText(t, guest(t, "wget -q -O - http://"+pod.next().Status.PodIP+":2112/metrics"), `rte_relay_up{node="worker-1"} 0`)
	runPods(t, newPod("meanwhile", "cpu=1", "memory=64Mi"))
	awaitTruth(t)

	pod.until("the liveness probe to restart the relay", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.Name == "relay" && c.RestartCount > 0 && c.Ready
		})
	})
	runPods(t, largeInitPod())
	awaitTruth(t)
	awaitDoctor(t, healthy)
}

// testConfigurationInForce gives the kubelet a drop-in, and at its restart a flag that overrides part of that.
func testConfigurationInForce(t *testing.T) {
	const flags = "/etc/kubelet.flags"
	t.Cleanup(func() { restartKubelet(t, "rm -f "+waitingDropIn+" "+flags) })
	restartConfig{policy: "best-effort", scope: "pod"}.write(t)
	awaitDoctor(t, "the kubelet has not been restarted")
	for _, object := range versionsDuring(t, func() {
		kubectl(t, "rollout", "restart", "--namespace", namespace, daemonSet)
		awaitRollout(t)
	}) {
		expectAttributes(t, object, map[string]string{"topologyManagerPolicy": "single-numa-node", "topologyManagerScope": "container"})
	}

	versions := followTopology(t)
	restartKubelet(t, "echo --topology-manager-policy restricted >"+flags)
	object := versions.until("a new policy", func(object *topology) bool { return attribute(object, "topologyManagerPolicy") != "single-numa-node" })
	expectAttributes(t, object, map[string]string{"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod"})
	awaitDoctor(t, healthy)
}
