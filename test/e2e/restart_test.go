//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

func testKubeletRestart(t *testing.T) {
	truth := kubeletAmounts(t)
	for _, object := range versionsDuring(t, func() {
		// From the guest, since exec needs the kubelet.
		toucher := guest(t, "file="+exporterRoot+notifyFile+"; (while touch $file; do sleep 0.1; done) >/dev/null 2>&1 & echo $!")
		defer guest(t, "kill "+toucher)
		restartKubelet(t, "")
		// Only a kubelet that is wholly back starts a pod.
		runPods(t, newPod("after-restart"))
	}) {
		for where, published := range publishedAmounts(object) {
			if published.Available > truth[where].Available {
				t.Errorf("version %s offers %d of %v, and only %d are free", object.ResourceVersion, published.Available,
					where, truth[where].Available)
			}
		}
	}
	awaitTruth(t)
}

// testPodEndsWhileKubeletIsDown acts as a scheduler that binds a pod the moment the object has room for it.
// A restarted kubelet restores what the ended pod held, and frees it only after it has judged the pods that it finds.
func testPodEndsWhileKubeletIsDown(t *testing.T) {
	ended, next := newPod("ended", "cpu=4", "memory=1Gi"), newPod("next", "cpu=4", "memory=1Gi")
	next.Spec.NodeName = realnode.Name
	runPods(t, ended)
	expectFreeCPUs(t, 3, 0)
	versions := followTopology(t)
	hasRoom := func(object *topology) bool { return publishedAmounts(object)[in(1, "cpu")].Available == 4 }

	guest(t, "service stop kubelet")
	kubectl(t, "delete", "pod", "--namespace", workloadNamespace, ended.Name, "--force")
	// The delay is the fault: it gives the exporter time to offer too much, and the pod time to be bound.
	guest(t, "(sleep 5; service start kubelet) >/dev/null 2>&1 &")
	versions.until("room for the next pod", hasRoom)
	runPods(t, next)
	awaitTruth(t)
}

func testRollingRestart(t *testing.T) {
	podName := func() string {
		return strings.TrimSpace(kubectl(t, "get", "pods", "--namespace", namespace, "-o", "name"))
	}
	before, oldPod := awaitTruth(t), podName()
	for _, object := range versionsDuring(t, func() {
		kubectl(t, "rollout", "restart", "--namespace", namespace, daemonSet)
		awaitRollout(t)
	}) {
		if diff := cmp.Diff(before.Zones, object.Zones); diff != "" {
			t.Errorf("version %s has other zones:\n%s", object.ResourceVersion, diff)
		}
		expectAttributes(t, object, map[string]string{
			podfingerprint.Attribute: attribute(before, podfingerprint.Attribute),
			"topologyManagerPolicy":  "single-numa-node",
		})
	}
	if podName() == oldPod {
		t.Errorf("%s was not replaced", oldPod)
	}
}

// testFinishedPod needs a kubelet that keeps finished pods in its list. From 1.34 on, only a feature gate brings that back.
func testFinishedPod(t *testing.T) {
	if !kubeletBefore(t, "1.34") {
		t.Cleanup(func() { restartKubelet(t, "rm /etc/kubelet.flags") })
		restartKubelet(t, "echo --feature-gates=KubeletPodResourcesListUseActivePods=false >/etc/kubelet.flags")
	}
	versions := followTopology(t)
	job := newPod("job", "cpu=2", "memory=128Mi")
	job.Spec.Containers[0].Command = []string{"true"}
	startPods(t, job)
	follow[*corev1.Pod](t, node.Pods(workloadNamespace), job.Name).until("the job's end", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded
	})
	// The scheduler still hashes a finished pod, though it holds nothing.
	versions.until("the job's fingerprint", func(object *topology) bool {
		return attribute(object, podfingerprint.Attribute) == fingerprintOf(t, job)
	})
	awaitTruth(t)
}

// restartKubelet runs a script in the guest while the kubelet is down, and returns when it serves its pods again.
func restartKubelet(t *testing.T, meanwhile string) {
	t.Helper()
	guest(t, "service stop kubelet\n"+meanwhile+"\nservice start kubelet")
	must(t, wait.PollUntilContextCancel(deadline(t), time.Second, false, func(context.Context) (bool, error) {
		_, err := try(t, "kubectl", "logs", "--namespace", namespace, daemonSet, "--tail=1")
		return err == nil, nil
	}))
}

// versionsDuring returns every version of the object from before act until the exporter has written after it.
// The object's deletion fails the test.
func versionsDuring(t *testing.T, act func()) []*topology {
	t.Helper()
	history := followTopology(t)
	history.next()
	act()
	last := touchByExec(t, notifyFile)
	history.until("the write after it", func(object *topology) bool { return object.ResourceVersion == last.ResourceVersion })
	t.Logf("%d versions", len(history.versions))
	return history.versions
}
