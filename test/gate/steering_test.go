package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/drain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// addFragmented adds a node with 4 and 4 CPUs free in its zones. Its totals are vast, so the scheduler prefers it.
func (r rig) addFragmented(suffix string, edits ...func(*corev1.Pod)) (n *testNode, pods []*corev1.Pod) {
	n = r.export(r.joinAs(suffix, simkubelet.Options{Machine: simkubelet.UniformMachine(2, 8, 16*simkubelet.Gi)}, 1000))
	r.runner.Add(r.t.Context(), n.Node)
	placeholder := r.runOn(n, suffix+"-placeholder", 4)
	pods = append(pods, r.runOn(n, suffix+"-0", 3, edits...), r.runOn(n, suffix+"-1", 4, edits...))
	r.remove(placeholder)
	return n, pods
}

// addRoomy adds a node with room for one pod of 5 to 8 CPUs.
func (r rig) addRoomy(suffix string) *testNode {
	n := r.addNode(suffix, usual)
	r.runOn(n, suffix+"-ballast", 7, withPriority("high"))
	return n
}

// remove returns once a pod is gone.
func (r rig) remove(pod *corev1.Pod) {
	r.delete(pod)
	r.eventually("the end of "+pod.Name, func() bool { return !r.exists(pod) })
}

func (r rig) exists(pod *corev1.Pod) bool {
	return slices.ContainsFunc(r.list(), func(other corev1.Pod) bool { return other.UID == pod.UID })
}

func (r rig) expectOn(pod *corev1.Pod, n *testNode) {
	r.t.Helper()
	if got := r.awaitRunning(pod).Spec.NodeName; got != n.Name {
		r.t.Errorf("%s runs on %s", pod.Name, got)
	}
}

func (r rig) awaitEvent(pod *corev1.Pod, parts ...string) {
	r.t.Helper()
	r.eventually(fmt.Sprint("an event of ", pod.Name, " with ", parts), func() bool {
		events := r.kubectl("get", "events", "--namespace", r.namespace, "--field-selector", "involvedObject.name="+pod.Name)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(events, part) })
	})
}

// timed logs how long something took, for docs/performance.md.
func (r rig) timed(what string, do func()) {
	began := time.Now()
	do()
	r.t.Logf("%s took %s", what, time.Since(began).Round(10*time.Millisecond))
}

func (r rig) addLocalVolume(nodeNames ...string) func(*corev1.Pod) {
	r.apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /data}
  claimRef: {namespace: %[1]s, name: data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, r.namespace, strings.Join(nodeNames, ", ")))
	return func(pod *corev1.Pod) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
}

func withHostPort(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

func TestSteering(t *testing.T) {
	r := newCluster(t)
	r.createPriorityClass("high", 1000)
	r = r.start("--patience=1h")
	r.behindService(r.gate, r.addGate())

	r.run("four pods find four nodes", func(r rig) {
		r.addFragmented("fragmented")
		var pods []*corev1.Pod
		for _, suffix := range []string{"a", "b", "c", "d"} {
			r.addRoomy(suffix)
		}
		r.timed("placing four at once", func() {
			for i := range 4 {
				pods = append(pods, r.create(stock, fmt.Sprint("pod-", i), 6))
			}
			for _, pod := range pods {
				r.awaitRunning(pod)
			}
		})
		r.awaitEvent(pods[0], "Nominated", "where a zone has room")

		late := r.create(stock, "late", 6)
		r.awaitRefusal(late, noZone)
		r.remove(pods[0])
		r.timed("placing one when room comes", func() { r.awaitRunning(late) })
	})
	r.run("its own rules count", func(r rig) {
		fragmented, _ := r.addFragmented("fragmented")
		tainted, unselected := r.addRoomy("a-tainted"), r.addRoomy("b-unselected")
		r.patchNode(tainted.Name, `{"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}`)
		r.patchNode(unselected.Name, `{"metadata": {"labels": {"test": "other"}}}`)
		r.addRoomy("c-without-volume")
		right := r.addRoomy("d-right")
		pod := r.create(stock, "pod", 6, r.addLocalVolume(fragmented.Name, tainted.Name, unselected.Name, right.Name))
		r.expectOn(pod, right)
		r.awaitEvent(pod, "nominated "+right.Name)
		if events := r.kubectl("get", "events", "--namespace", r.namespace); strings.Count(events, "nominated ") != 1 {
			r.t.Errorf("another node was nominated:\n%s", events)
		}
	})
	r.run("it moves on from a node that the scheduler rules out", func(r rig) {
		r.addFragmented("fragmented")
		r.runOn(r.addNode("a-port-taken", usual), "listener", 7, withHostPort)
		right := r.addRoomy("b-right")
		r.expectOn(r.create(stock, "pod", 6, withHostPort), right)
	})
	r.run("a pod can require alignment", func(r rig) {
		n := r.addNode("a", simkubelet.Config{TopologyPolicy: "best-effort"})
		first := r.runOn(n, "first", 4)
		r.runOn(n, "second", 4)
		requires := func(value string) func(*corev1.Pod) {
			return func(pod *corev1.Pod) { pod.Annotations = map[string]string{node.RequireAlignmentAnnotation: value} }
		}
		r.expectRefusal(r.bind(r.create("none", "typo", 1, requires("yes")), n), `is "yes", which is no boolean`)
		pod := r.create(stock, "aligned", 6, requires("true"))
		r.awaitRefusal(pod, "it requires alignment")
		why, _ := r.plugin("why", pod.Name)
		r.expectText(why, "it requires alignment")
		r.delete(first)
		r.awaitRunning(pod)
	})
	r.run("a drain names the pods that then wait", testDrain)
}

func testDrain(r rig) {
	r.addFragmented("fragmented")
	r.addRoomy("roomy")
	drained := r.addNode("drained", usual)
	sizes := map[string]int{"a": 7, "b": 5, "c": 3}
	for _, name := range []string{"a", "b", "c"} {
		r.runOn(drained, name, sizes[name])
	}
	output, status := r.plugin("can-drain", drained.Name, "-o", "json")
	var answer drain.Result
	must(r.t, json.Unmarshal([]byte(output), &answer))
	if status != 1 || len(answer.Pods) != len(sizes) {
		r.t.Fatalf("exit %d:\n%s", status, output)
	}

	r.patchNode(drained.Name, `{"spec": {"unschedulable": true}}`)
	for _, told := range answer.Pods {
		r.remove(r.get(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: told.Name}}))
		replacement := r.create(stock, told.Name, sizes[told.Name])
		if told.Outcome == drain.Waits {
			r.awaitRefusal(replacement, noZone)
		} else {
			r.awaitRunning(replacement)
		}
	}
	waiting := slices.DeleteFunc(r.list(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if len(waiting) != 1 || waiting[0].Name != "b" {
		r.t.Errorf("%d pods wait, and the answer was:\n%s", len(waiting), output)
	}
	output, status = r.plugin("can-drain", drained.Name)
	r.expectText(output+fmt.Sprint("exit ", status), "can be drained", "exit 0")
	output, _ = r.plugin("nodes", drained.Name)
	r.expectText(output, "cordoned")
}
