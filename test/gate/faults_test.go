package gate

import (
	"crypto/tls"
	"fmt"
	"os"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
)

func TestFaultsOfTheGate(t *testing.T) {
	r := newCluster(t).start("--patience=5s")
	must(t, r.gate.RegisterWebhook(r.ctx()))
	signal := func(s syscall.Signal) func(rig) {
		return func(r rig) { must(r.t, syscall.Kill(r.gate.PID(), s)) }
	}
	fault := func(f faultproxy.Fault) func(rig) {
		return func(r rig) { r.proxy.SetFault(f) }
	}
	for name, c := range map[string]struct{ begin, end func(rig) }{
		"killed":     {func(r rig) { r.gate.Kill() }, func(r rig) { must(r.t, r.gate.Restart(r.ctx())) }},
		"frozen":     {signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
		"cut off":    {fault(faultproxy.Refuse), fault(faultproxy.None)},
		"unanswered": {fault(faultproxy.Hang), fault(faultproxy.None)},
	} {
		r.run(name, func(r rig) {
			// This kubelet admits nothing, so a pod that is bound stays on its way.
			slow := r.export(r.join("slow", usual))
			elsewhere := func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"test": r.namespace + "-full"} }
			full := r.addNode("full", usual)
			r.patchNode(full.Name, fmt.Sprintf(`{"metadata":{"labels":{"test":%q}}}`, full.Name))
			first := r.runOn(full, "first", 5)
			r.runOn(full, "second", 5)
			sleeper := r.create(ours, "sleeper", 5, elsewhere)
			r.awaitRefusal(sleeper, noZone)
			tooLarge, during, after := r.create("none", "too-large", 9), r.create("none", "during", 8), r.create("none", "after", 7)

			c.begin(r)
			r.eventually("the webhook to let a pod through", func() bool {
				return gateproc.Bind(r.ctx(), r.Client, tooLarge, slow.Name, metav1.DryRunAll) == nil
			})
			must(r.t, r.bind(during, slow))
			r.delete(first)
			c.end(r)

			r.awaitRunning(sleeper)
			r.eventually("the gate's return", func() bool { return r.gate.IsReady(r.ctx()) })
			r.expectRefusal(r.bind(after, slow), "other pods are on their way")
		})
	}

	r.run("restarted between two bindings", func(r rig) {
		n := r.export(r.join("a", usual))
		first := r.create(ours, "first", 8)
		r.eventually("the first binding", func() bool { return r.get(first).Spec.NodeName != "" })
		r.gate.Kill()
		must(r.t, r.gate.Restart(r.ctx()))
		second := r.create(ours, "second", 7)
		r.awaitRefusal(second, "other pods are on their way")
		must(r.t, n.Kubelet.Admit(first))
		r.eventually("the waiting pod's binding", func() bool { return r.get(second).Spec.NodeName != "" })
		must(r.t, n.Kubelet.Admit(second))
	})

	r.run("a new certificate", func(r rig) {
		other, err := pki.NewAuthority("other")
		must(r.t, err)
		pair, err := other.IssueServing("gate")
		must(r.t, err)
		shakeHands := func() {
			dialer := tls.Dialer{Config: &tls.Config{RootCAs: other.Pool()}}
			conn, err := dialer.DialContext(r.ctx(), "tcp", r.gate.WebhookAddress)
			must(r.t, err)
			must(r.t, conn.Close())
		}
		must(r.t, pair.WriteFiles(r.gate.CertFile, r.gate.KeyFile))
		shakeHands()
		must(r.t, os.WriteFile(r.gate.CertFile, []byte("damaged"), 0o600))
		shakeHands()
		if got := r.gate.Metric(r.ctx(), "topology_gate_certificate_expiry"); int64(got) != pair.TLS.Leaf.NotAfter.Unix() {
			r.t.Errorf("the expiry is %f", got)
		}
	})

	r.run("a node with no exporter opens after the patience", func(r rig) {
		bare := r.join("bare", usual)
		r.runner.Add(r.t.Context(), bare.Node)
		r.awaitRunning(r.create(ours, "first", 1))
		r.awaitRunning(r.create(stock, "second", 1))
		if got := r.gate.Metric(r.ctx(), `topology_gate_unjudged_nodes{cause="objectIsMissing`); got != 1 {
			r.t.Errorf("%v nodes count as unjudged", got)
		}
		if lines := r.gate.Log.Lines("bound unjudged.*cause=objectIsMissing node=" + bare.Name); len(lines) != 1 {
			r.t.Errorf("want one line for the cause and the node, got %q", lines)
		}
		judged := r.addNode("judged", usual)
		r.runOn(judged, "ballast", 7)
		if pod := r.awaitRunning(r.create(ours, "next", 1)); pod.Spec.NodeName != judged.Name {
			r.t.Error("the emptier node won, though it cannot be judged")
		}
	})
}
