package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const noZone = "topology gate: no zone has room"

var usual simkubelet.Config

func withPriority(class string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.PriorityClassName = class }
}

// lingering keeps a deleted pod running until release.
func lingering(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/test"} }

func (r rig) release(pod *corev1.Pod) {
	_, err := r.Pods(pod.Namespace).Patch(r.ctx(), pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	must(r.t, err)
}

func (r rig) createPriorityClass(name string, value int) {
	var class unstructured.Unstructured
	must(r.t, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d}`, name, value), &class))
	_, err := r.Dynamic.Resource(class.GroupVersionKind().GroupVersion().WithResource("priorityclasses")).Create(r.ctx(), &class, metav1.CreateOptions{})
	must(r.t, err)
}

// The patience is longer than the tests', so that no pod gets anywhere because a wait ran out.
func TestRules(t *testing.T) {
	r := newCluster(t)
	r.createPriorityClass("high", 1000)
	r = r.start("--patience=1h")
	must(t, r.gate.RegisterWebhook(r.ctx()))

	for _, scheduler := range []string{ours, stock} {
		r.run("a burst under "+scheduler, func(r rig) {
			r.addNode("a", usual)
			// The node has room for five in all, and its zones for four.
			var pods []*corev1.Pod
			for i := range 5 {
				pods = append(pods, r.create(scheduler, fmt.Sprint("pod-", i), 3))
			}
			var running, waiting []*corev1.Pod
			r.eventually("four pods to run", func() bool {
				running, waiting = nil, nil
				for _, pod := range pods {
					if r.get(pod).Status.Phase == corev1.PodRunning {
						running = append(running, pod)
					} else {
						waiting = append(waiting, pod)
					}
				}
				return len(running) == 4
			})
			r.awaitRefusal(waiting[0], noZone)
			r.delete(running[0])
			r.awaitRunning(waiting[0])
		})
	}

	r.run("a terminating pod holds its zone", func(r rig) {
		n := r.addNode("a", usual)
		first := r.runOn(n, "first", 5, lingering, withPriority("high"))
		r.runOn(n, "second", 5)
		r.delete(first)
		next := r.create("none", "next", 5)
		r.expectRefusal(r.bind(next, n), noZone, "node-0 lacks 3 CPUs; node-1 lacks 2 CPUs", "schedulerName: "+ours)

		why, err := exec.CommandContext(r.ctx(), pluginBinary, "why", r.namespace+"/next", "--kubeconfig", r.Kubeconfig).CombinedOutput()
		if !regexp.MustCompile(`/first \(priority 1000, terminating\)`).Match(why) {
			r.t.Errorf("why does not name the pod in the way (%v):\n%s", err, why)
		}
		r.release(first)
		r.eventually("the binding", func() bool { return r.bind(next, n) == nil })
		r.awaitRunning(next)
	})

	r.run("the gate wakes a pod", func(r rig) {
		// Only the exporter's write tells of this room, and no scheduler watches the objects.
		n := r.join("a", usual)
		unseen := simkubelet.GuaranteedPod("unseen", "8", "1Gi")
		must(r.t, n.Kubelet.Admit(unseen))
		r.runner.Add(r.t.Context(), r.export(n).Node)
		next := r.create(ours, "next", 8)
		r.awaitRefusal(next, noZone)
		end, err := n.Kubelet.BeginEnd(unseen)
		must(r.t, err)
		must(r.t, cmp.Or(end.Finish(), n.Touch()))
		r.awaitRunning(next)
		if r.gate.Metric(r.ctx(), `topology_gate_wakes_total{result="ok"`) == 0 {
			r.t.Error("no wake was counted")
		}
	})

	r.run("a new node is closed until it has an object", func(r rig) {
		n := r.join("a", usual)
		r.runner.Add(r.t.Context(), n.Node)
		small, large := r.create(ours, "small", 2), r.create(ours, "large", 9)
		r.awaitRefusal(small, "has just joined")
		r.awaitRunning(r.create(ours, "shared", 1, func(pod *corev1.Pod) { pod.Spec.Containers = simkubelet.BurstablePod("").Spec.Containers }))
		r.awaitRunning(r.create(stock, "critical", 1, withPriority("system-node-critical")))
		r.awaitRunning(r.create(stock, "agent", 1, func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "agent", Controller: new(true)}}
		}))
		r.export(n)
		r.awaitRunning(small)
		r.awaitRefusal(large, noZone)
	})

	r.run("a restarting kubelet gets no pod", func(r rig) {
		n := r.addNode("a", usual)
		r.runOn(n, "first", 1)
		restart := n.Kubelet.BeginRestart()
		must(r.t, restart.Through(simkubelet.SocketDown))
		r.eventually("the object to tell", func() bool {
			object, err := r.Topologies().Get(r.ctx(), n.Name, metav1.GetOptions{})
			return err == nil && nrt.Read(object).KubeletIsRestarting
		})
		next := r.create(ours, "next", 2)
		r.awaitRefusal(next, "kubelet is restarting")
		must(r.t, restart.Finish())
		r.awaitRunning(next)
	})

	r.run("a binding counts at once and a dry run never", func(r rig) {
		// This kubelet admits nothing until the test says so.
		n := r.export(r.join("a", usual))
		tried, first, second := r.create("none", "tried", 8), r.create("none", "first", 8), r.create("none", "second", 7)
		must(r.t, gateproc.Bind(r.ctx(), r.Client, tried, n.Name, metav1.DryRunAll))
		must(r.t, r.bind(first, n))
		r.expectRefusal(r.bind(second, n), "other pods are on their way")
		must(r.t, n.Kubelet.Admit(first))
		r.eventually("the second binding", func() bool { return r.bind(second, n) == nil })
		must(r.t, n.Kubelet.Admit(second))
	})

	r.run("an allowed binding that fails is forgotten", func(r rig) {
		n := r.addNode("a", usual)
		gated := r.create("none", "gated", 8, func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/test"}}
		})
		r.expectRefusal(r.bind(gated, n), "schedulingGates")
		r.runOn(n, "next", 8)
	})

	r.run("the aligned node and then the fullest zone", func(r rig) {
		bestEffort := simkubelet.Config{TopologyPolicy: "best-effort"}
		split, tight := r.addNode("split", bestEffort), r.addNode("tight", bestEffort)
		// The scheduler's own scores prefer the node with 8 CPUs left in two zones to that with 5 in one.
		r.runOn(split, "a", 4)
		r.runOn(split, "b", 4)
		r.runOn(tight, "c", 7)
		r.runOn(tight, "d", 3)
		aligned := r.awaitRunning(r.create(ours, "aligned", 5))
		if aligned.Spec.NodeName != tight.Name {
			r.t.Errorf("the pod went to %s", aligned.Spec.NodeName)
		}
		r.addNode("empty", bestEffort)
		if pod := r.awaitRunning(r.create(ours, "fills", 3)); pod.Spec.NodeName != split.Name {
			r.t.Errorf("the pod went to %s", pod.Spec.NodeName)
		}
	})

	r.run("no pod is evicted in vain", func(r rig) {
		n := r.addNode("a", usual)
		// Both victims would free 8 CPUs of the node, but only 4 of each zone.
		r.runOn(n, "keeps-0", 3, withPriority("high"))
		victims := []*corev1.Pod{r.runOn(n, "victim-0", 4), r.runOn(n, "victim-1", 4)}
		r.runOn(n, "keeps-1", 4, withPriority("high"))
		const dropped = `topology_gate_verdicts_total{verb="preempt",verdict="noZoneHasRoom"`
		before := r.gate.Metric(r.ctx(), dropped)
		large := r.create(ours, "large", 6, withPriority("high"))
		r.awaitRefusal(large, "Insufficient cpu")
		for _, victim := range victims {
			if r.get(victim).DeletionTimestamp != nil || r.gate.Metric(r.ctx(), dropped) == before {
				r.t.Fatalf("%s was evicted, or never proposed", victim.Name)
			}
		}
		r.delete(large)
		r.awaitRunning(r.create(ours, "small", 4, withPriority("high")))
		left, err := r.Pods(r.namespace).List(r.ctx(), metav1.ListOptions{})
		if err != nil || len(left.Items) != 4 {
			r.t.Errorf("%d pods are left, want all but one victim (%v)", len(left.Items), err)
		}
	})

	r.run("bad requests are refused", func(r rig) {
		extender, webhook := "http://"+r.gate.ExtenderAddress, "https://"+r.gate.WebhookAddress+"/validate"
		refuses := func(url, body string, wantStatus int, want string) {
			status, answer, err := r.gate.Request(r.ctx(), http.MethodPost, url, []byte(body))
			if err != nil || status != wantStatus || !strings.Contains(string(answer), want) {
				r.t.Errorf("%s with %.40q: %d %s %v", url, body, status, answer, err)
			}
		}
		for _, url := range []string{extender + "/filter", extender + "/prioritize", extender + "/preempt", extender + "/bind", webhook} {
			for _, body := range []string{"", "{", "[]", "{} {}", strings.Repeat("[", 100_000)} {
				refuses(url, body, http.StatusBadRequest, "as JSON")
			}
			refuses(url, "null", http.StatusBadRequest, "topology gate: ")
			refuses(url, strings.Repeat(" ", 8<<20+1), http.StatusRequestEntityTooLarge, "larger than 8Mi")
		}
		refuses(extender+"/filter", `{"Pod": {}, "Nodes": {}}`, http.StatusBadRequest, "nodeCacheCapable")
		refuses(extender+"/preempt", `{"Pod": {"status": {"qosClass": "Guaranteed"}}, "NodeNameToMetaVictims": {"a": null}}`, http.StatusBadRequest, "null")
		refuses(webhook, `{"request": {"kind": {"kind": "Binding"}, "object": 1}}`, http.StatusBadRequest, "read the Binding")
		refuses(extender+"/bind", `{"PodName": "a/b", "PodNamespace": "a", "Node": "a"}`, http.StatusBadRequest, "valid name")
		r.expectText(r.forge("nobody", "a"), `"allowed":false`, "there is no such pod")
		r.create("none", "waiting", 2)
		r.expectText(r.forge("waiting", "nowhere"), `"allowed":false`, "there is no such node")
		r.expectText(r.forge("waiting", "a\nb"), `"allowed":false`, "valid name")
		r.addNode("a", usual)
		r.awaitRunning(r.create(ours, "after", 2))
	})
}

// forge sends the webhook a review as anyone can, and returns the answer.
func (r rig) forge(podName, nodeName string) string {
	const review = `{"request": {"kind": {"kind": "Binding"}, "namespace": %q, "name": %q, "object": {"target": {"name": %q}}}}`
	url := "https://" + r.gate.WebhookAddress + "/validate"
	_, answer, err := r.gate.Request(r.ctx(), http.MethodPost, url, fmt.Appendf(nil, review, r.namespace, podName, nodeName))
	must(r.t, err)
	return string(answer)
}
