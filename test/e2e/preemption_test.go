//go:build e2e

package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

// testPreemption needs the chart with its gate, on a node whose zones have all their 3 and 4 CPUs.
func testPreemption(t *testing.T) {
	kubectl(t, "create", "priorityclass", "urgent", "--value=1000")
	t.Cleanup(func() { kubectl(t, "delete", "priorityclass", "urgent") })
	keeper := newPod("keeper", "cpu=1", "memory=64Mi")
	keeper.Spec.PriorityClassName = "urgent"
	runPods(t, keeper)

	// The node's totals suffice, so neither scheduler would preempt by itself.
	for _, scheduler := range []string{corev1.DefaultSchedulerName, gateproc.SchedulerName} {
		t.Run(scheduler, func(t *testing.T) { expectPreemption(t, scheduler, runVictim(t)) })
	}
	t.Run("a full node", func(t *testing.T) {
		victim := runVictim(t)
		// The default scheduler would evict the youngest pod, whose zone would then still be too small.
		youngest := newPod("youngest", "cpu=2", "memory=64Mi")
		runPods(t, youngest)
		expectFreeCPUs(t, 0, 2)
		expectPreemption(t, corev1.DefaultSchedulerName, victim)
		state := kubectl(t, "get", "pod", youngest.Name, "--ignore-not-found", "-o", "jsonpath={.status.phase}{.metadata.deletionTimestamp}")
		if state != string(corev1.PodRunning) {
			t.Errorf("the pod on the wrong zone was evicted too: its state is %q", state)
		}
	})
}

// runVictim returns the name of a Deployment's pod that has 2 CPUs of zone 1.
func runVictim(t *testing.T) string {
	placeholder := newPod("placeholder", "cpu=2", "memory=64Mi")
	runPods(t, placeholder)
	deployPinned(t, "low", corev1.DefaultSchedulerName, "2")
	kubectl(t, "rollout", "status", "deployment/low")
	deletePods(t, placeholder)
	expectFreeCPUs(t, 2, 2)
	return podsOf(t, "low")[0].Name
}

// expectPreemption creates an urgent pod of 3 CPUs, which must run after the victim's end.
func expectPreemption(t *testing.T, scheduler, victim string) {
	urgent := newPod("urgent", "cpu=3", "memory=64Mi")
	urgent.Spec.PriorityClassName = "urgent"
	urgent.Spec.SchedulerName = scheduler
	victimVersions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), victim)
	createPods(t, urgent)
	versions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), urgent.Name)
	victimVersions.until("its end", func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	endedAt := time.Now()
	versions.until("its binding", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	t.Logf("the urgent pod was bound %s after its victim's end", time.Since(endedAt).Round(time.Millisecond))
	expectStart(t, versions.until("its start", hasLeftPending))
	expectText(t, kubectl(t, "get", "events", "--field-selector", "involvedObject.name="+victim), "Preempted", urgent.Name)
	if rejected := kubectl(t, "get", "pods", "--field-selector", "status.phase=Failed", "-o", "name"); rejected != "" {
		t.Errorf("the kubelet rejected %s", rejected)
	}
	// Otherwise the victim's replacement would start in the room that the urgent pod leaves.
	kubectl(t, "delete", "deployment", "low", "--cascade=foreground")
}
