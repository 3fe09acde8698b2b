package gate

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
)

// held returns once a gate holds a pod's binding, and gives the binding's result later. The gate asks the API server
// for a pod that it does not know, so a stalled watch shows when the binding has arrived.
func (r rig) held(n *testNode, create func() *corev1.Pod) (*corev1.Pod, <-chan error) {
	reads := func() (count int) {
		for _, request := range r.proxy.Requests() {
			if request.Resource == "pods" && request.Verb == faultproxy.Get {
				count++
			}
		}
		return count
	}
	resume := r.proxy.StallWatches("pods")
	defer resume()
	before := reads()
	pod := create()
	result := make(chan error, 1)
	ctx := r.ctx()
	go func() { result <- gateproc.Bind(ctx, r.Client, pod, n.Name) }()
	r.eventually("the binding's arrival", func() bool { return reads() > before })
	return pod, result
}

// withOneOnItsWay returns a node that has room for one more pod of 7 CPUs, once the test admits the pod that is bound.
func (r rig) withOneOnItsWay() (*testNode, *corev1.Pod) {
	n := r.export(r.join("a", usual))
	first := r.create("none", "first", 8)
	r.eventually("the first binding", func() bool { return r.bind(first, n) == nil })
	return n, first
}

func TestAnyNumberOfGatesAgree(t *testing.T) {
	r := newCluster(t)
	r.createPriorityClass("high", 1000)
	r = r.start("--patience=1h")
	service := r.behindService(r.gate)
	serve := func(r rig, gates ...*gateproc.Gate) {
		service.SetEndpoints(gates...)
		r.t.Cleanup(func() { service.SetEndpoints(r.gate) })
	}

	r.run("five bindings for the last zone", func(r rig) {
		gates := []*gateproc.Gate{r.gate, r.addGate()}
		n := r.addNode("a", usual)
		r.runOn(n, "first", 8)
		var allowed atomic.Int32
		var reviews sync.WaitGroup
		for i := range 5 {
			r.create("none", fmt.Sprint("pod-", i), 7)
		}
		for i := range 5 {
			asked := r
			asked.gate = gates[i%2]
			reviews.Go(func() {
				if strings.Contains(asked.forge(fmt.Sprint("pod-", i), n.Name), `"allowed":true`) {
					allowed.Add(1)
				}
			})
		}
		reviews.Wait()
		if allowed.Load() != 1 {
			r.t.Errorf("%d were allowed", allowed.Load())
		}
	})
	r.run("held bindings go by priority", func(r rig) {
		n, first := r.withOneOnItsWay()
		for i := range 3 {
			r.held(n, func() *corev1.Pod { return r.create("none", fmt.Sprint("low-", i), 7) })
		}
		urgent, result := r.held(n, func() *corev1.Pod { return r.create("none", "urgent", 7, withPriority("high")) })
		must(r.t, n.Kubelet.Admit(first))
		// On a slow machine its hold can end first. The others' have then ended too.
		if err := <-result; err != nil {
			must(r.t, r.bind(urgent, n))
		}
	})
	r.run("another gate leaves an urgent pod its zone", func(r rig) {
		other := r
		other.gate = r.addGate()
		n, first := r.withOneOnItsWay()
		r.create("none", "low", 7)
		urgent := r.create("none", "urgent", 7, withPriority("high"))
		result := make(chan string, 1)
		go func() { result <- other.forge(urgent.Name, n.Name) }()
		r.eventually("the announcement", func() bool {
			object, err := r.Topologies().Get(r.ctx(), n.Name, metav1.GetOptions{})
			return err == nil && strings.Contains(object.Annotations[nrt.ReservationsAnnotation], `"next"`)
		})
		low := make(chan string, 1)
		go func() { low <- r.forge("low", n.Name) }()
		must(r.t, n.Kubelet.Admit(first))
		r.expectText(<-low, `"allowed":false`)
		r.expectText(<-result, `"allowed":true`)
	})
	r.run("deleted pods do not keep the turn", func(r rig) {
		n, first := r.withOneOnItsWay()
		var deleted []*corev1.Pod
		for i := range 3 {
			pod, _ := r.held(n, func() *corev1.Pod { return r.create("none", fmt.Sprint("deleted-", i), 7) })
			deleted = append(deleted, pod)
		}
		for _, pod := range deleted {
			r.delete(pod)
		}
		next := r.create("none", "next", 7)
		must(r.t, n.Kubelet.Admit(first))
		must(r.t, r.bind(next, n))
	})
	r.run("YuniKorn is never refused", func(r rig) {
		n := r.export(r.join("a", usual))
		must(r.t, r.bind(r.create("yunikorn", "too-large", 9), n))
		if got := r.gate.Metric(r.ctx(), `topology_gate_unjudged_bindings_total{cause="schedulerNeverRetries"`); got != 1 {
			r.t.Errorf("%v bindings were counted", got)
		}
	})
	// The API server keeps its connections to a gate until that closes them, so these come last.
	r.run("a gate that is told to end answers first", func(r rig) {
		successor := r.addGate()
		n := r.joinEightZones()
		r.burst(stock, burstPods)
		r.eventually("the first binding", func() bool {
			return slices.ContainsFunc(r.list(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		})
		serve(r, successor)
		status, err := r.gate.Terminate(r.ctx())
		if err != nil || status != 0 {
			r.t.Errorf("the gate ended with %d: %v", status, err)
		}
		r.startKubelet(n)
		r.expectFullZones()
		must(r.t, r.gate.Restart(r.ctx()))
	})
	r.run("a rolling update in a burst", func(r rig) {
		successor := r.addGate()
		r.startKubelet(r.joinEightZones())
		r.burst(stock, burstPods/2)
		serve(r, successor)
		must(r.t, syscall.Kill(r.gate.PID(), syscall.SIGTERM))
		r.burst(stock, burstPods/2)
		r.expectFullZones()
		<-r.gate.Exited()
		must(r.t, r.gate.Restart(r.ctx()))
	})
	r.run("a webhook that is not reached is noticed", testUnreachableWebhook)
}

func testUnreachableWebhook(r rig) {
	n := r.addNode("a", usual)
	r.runOn(n, "first", 5)
	r.runOn(n, "second", 5)
	waiting := r.create(stock, "waiting", 5)
	r.awaitRefusal(waiting, noZone)
	r.eventually("the waiting pod to be counted", func() bool { return r.gate.Metric(r.ctx(), "topology_gate_waiting_pods") == 1 })
	r.delete(waiting)
	output, status := r.plugin("doctor")
	r.expectText(output+fmt.Sprint("exit ", status), "The API server reaches the gate's webhook", "exit 0")

	other, err := pki.NewAuthority("other")
	must(r.t, err)
	bundle := base64.StdEncoding.EncodeToString(other.CertPEM)
	patch := fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`, bundle)
	r.kubectl("patch", "validatingwebhookconfiguration", "gate", "--type=json", "-p", patch)
	r.eventually("doctor to fail", func() bool {
		output, status = r.plugin("doctor")
		return status == 1
	})
	r.expectText(output, "judges no binding", "caBundle")

	// This kubelet is left out, since the pod is meant to die.
	r.runner.Remove(n.Node)
	dead := r.create(stock, "dead", 5)
	r.eventually("the binding", func() bool { return r.get(dead).Spec.NodeName != "" })
	rejection := `{"status":{"phase":"Failed","reason":"TopologyAffinityError"}}`
	r.kubectl("patch", "pod", dead.Name, "--namespace", r.namespace, "--subresource=status", "--type=merge", "-p", rejection)
	output, _ = r.plugin("why", dead.Name)
	r.expectText(output, "The gate is installed, but judges no binding")
	r.eventually("the gate to notice", func() bool {
		return len(r.gate.Log.Lines("bound unjudged.*cause=gateIsUnreachable node="+n.Name)) == 1
	})
}
