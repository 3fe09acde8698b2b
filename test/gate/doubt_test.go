package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// A burst of twelve pods meets a node whose totals have room for all, and whose eight zones have room for one each.
const (
	burstPods, burstZones = 12, 8
	burstCPUs             = 3
	objects               = "noderesourcetopologies"
)

// joinEightZones adds that node with its exporter. Its kubelet admits nothing until startKubelet.
func (r rig) joinEightZones() *testNode {
	machine := simkubelet.UniformMachine(burstZones, 4, 4*simkubelet.Gi)
	return r.export(r.joinAs("a", simkubelet.Options{Machine: machine}, burstPods*burstCPUs+3))
}

// startKubelet touches the pods that are bound already, since the runner acts only on events.
func (r rig) startKubelet(n *testNode) {
	r.runner.Add(r.t.Context(), n.Node)
	for _, pod := range r.list() {
		if pod.Spec.NodeName == n.Name {
			r.kubectl("label", "pod", pod.Name, "--namespace", r.namespace, "seen=true")
		}
	}
}

func (r rig) burst(scheduler string, count int) {
	for i := range count {
		r.create(scheduler, fmt.Sprint("pod-", len(r.list()), "-", i), burstCPUs)
	}
}

// awaitAttempts returns once the scheduler has bound each pod, or recorded a failure.
func (r rig) awaitAttempts() {
	r.t.Helper()
	r.eventually("an attempt for each pod", func() bool {
		return !slices.ContainsFunc(r.list(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && schedulersMessage(&pod) == "" })
	})
}

// expectFullZones returns once eight pods run, and every other has been told that there is no room.
func (r rig) expectFullZones() {
	r.t.Helper()
	r.eventually("eight pods to run, and the rest to wait", func() bool {
		running, unsettled := 0, 0
		for _, pod := range r.list() {
			switch {
			case pod.Status.Phase == corev1.PodFailed:
				r.t.Fatalf("the kubelet rejected %s", pod.Name)
			case pod.Status.Phase == corev1.PodRunning:
				running++
			case !strings.Contains(schedulersMessage(&pod), noZone):
				unsettled++
			}
		}
		return running == burstZones && unsettled == 0
	})
}

// disturb has the gate's requests of some verbs for a resource wait, and then fail if they are to, until end.
func (r rig) disturb(resource string, verbs []faultproxy.Verb, delay time.Duration, fails bool) (end func()) {
	r.proxy.Intercept(func(request faultproxy.Request, w http.ResponseWriter, original *http.Request) bool {
		if request.Resource != resource || !slices.Contains(verbs, request.Verb) {
			return false
		}
		backoff.Sleep(original.Context(), delay)
		if fails {
			http.Error(w, "injected fault", http.StatusInternalServerError)
		}
		return fails
	})
	end = func() { r.proxy.Intercept(nil) }
	r.t.Cleanup(end)
	return end
}

var singleObject = []faultproxy.Verb{faultproxy.Get, faultproxy.Patch}

// The patience outlasts each fault here, so the webhook has no excuse.
func TestDoubtIsARefusal(t *testing.T) {
	r := newCluster(t).start("--patience=1h")
	must(t, r.gate.RegisterWebhook(r.ctx()))

	for name, delay := range map[string]time.Duration{"fail": 0, "take two seconds": 2 * time.Second, "get no answer": time.Hour} {
		r.run("requests for one object "+name, func(r rig) {
			r.startKubelet(r.joinEightZones())
			end := r.disturb(objects, singleObject, delay, delay == 0)
			r.burst(stock, burstPods)
			r.awaitAttempts()
			end()
			r.expectFullZones()
		})
	}
	r.run("the watch of Pods lags and their reads fail", func(r rig) {
		r.startKubelet(r.joinEightZones())
		resume := r.proxy.StallWatches("pods")
		defer resume()
		end := r.disturb("pods", singleObject, 0, true)
		r.burst(ours, burstPods)
		r.awaitAttempts()
		end()
		resume()
		r.expectFullZones()
	})
	for _, resource := range []string{objects, "pods"} {
		r.run("the watch of "+resource+" is silent", func(r rig) {
			n := r.joinEightZones()
			r.startKubelet(n)
			r.runOn(n, "first", burstCPUs)
			before := len(r.proxy.Requests())
			resume := r.proxy.StallWatches(resource)
			defer resume()
			r.burst(stock, burstZones-1)
			r.expectFullZones()
			r.eventually("a new list", func() bool {
				return slices.ContainsFunc(r.proxy.Requests()[before:], func(request faultproxy.Request) bool {
					return request.Resource == resource && request.Verb == faultproxy.List
				})
			})
		})
	}
}

// The patience is short here, and is no excuse either.
func TestNoTimerOpensANode(t *testing.T) {
	r := newCluster(t).start("--patience=1s")
	must(t, r.gate.RegisterWebhook(r.ctx()))
	fill := func(r rig) *testNode {
		n := r.joinEightZones()
		r.startKubelet(n)
		r.burst(ours, burstZones)
		r.expectFullZones()
		return n
	}

	r.run("the objects cannot be listed", func(r rig) {
		n := fill(r)
		end := r.disturb(objects, []faultproxy.Verb{faultproxy.List, faultproxy.Watch}, 0, true)
		r.proxy.DropWatches()
		extra := r.create("none", "extra", burstCPUs)
		r.eventually("the end of the patience", func() bool { return gateproc.Bind(r.ctx(), r.Client, extra, n.Name, metav1.DryRunAll) == nil })
		output, status := r.plugin("doctor")
		r.expectText(output+fmt.Sprint("exit ", status), "the gate does not reach the API server", "exit 1")
		bind := fmt.Appendf(nil, `{"PodName": "extra", "PodNamespace": %q, "Node": %q}`, r.namespace, n.Name)
		_, answer, err := r.gate.Request(r.ctx(), http.MethodPost, "http://"+r.gate.ExtenderAddress+"/bind", bind)
		must(r.t, err)
		r.expectText(string(answer), "is not current")
		r.delete(extra)
		r.awaitRefusal(r.create(ours, "waits", burstCPUs), "is not current")
		end()
		r.expectFullZones()
	})
	r.run("a pod that the kubelet never lists", func(r rig) {
		n := fill(r)
		unlisted := simkubelet.GuaranteedPod("unlisted", "1", "1Gi")
		// The runner would admit a pod that is Pending.
		r.runner.Remove(n.Node)
		must(r.t, n.Bind(r.ctx(), unlisted))
		must(r.t, n.SetPhase(r.ctx(), unlisted, corev1.PodRunning))
		r.gate.Kill()
		must(r.t, r.gate.Restart(r.ctx()))
		// The scheduler's third attempt comes after the patience.
		const attempts = `topology_gate_verdicts_total{verb="validate",verdict="noZoneHasRoom"`
		extra := r.create(stock, "extra", burstCPUs)
		r.eventually("three refusals", func() bool { return r.gate.Metric(r.ctx(), attempts) >= 3 || r.get(extra).Spec.NodeName != "" })
		r.awaitRefusal(extra, noZone)
	})
	for _, scheduler := range []string{ours, stock} {
		r.run("a frozen exporter under "+scheduler, func(r rig) {
			n := r.joinEightZones()
			r.startKubelet(n)
			first := r.runOn(n, "first", burstCPUs)
			must(r.t, syscall.Kill(n.exporter.PID(), syscall.SIGSTOP))
			r.burst(scheduler, burstPods-1)
			r.expectFullZones()
			r.eventually("the node to count as silent", func() bool { return r.gate.Metric(r.ctx(), "topology_gate_silent_nodes") == 1 })
			r.delete(first)
			r.eventually("the end of the first pod", func() bool { return len(r.list()) < burstPods })
			r.expectFullZones()
		})
	}
}
