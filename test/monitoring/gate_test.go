//go:build e2e

package monitoring

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestAgainstARealGate(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cluster, err := controlplane.Start(ctx, controlplane.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	node := startNode(ctx, t, cluster, "worker", cluster.Config)
	gate, err := gateproc.Start(ctx, cluster, "topology-gate", "--patience=2s")
	must(t, err)
	defer gate.Kill()
	must(t, gate.RegisterWebhook(ctx))
	_, port, _ := strings.Cut(gate.HealthAddress, ":")
	p := startPrometheus(t, port, node.metricsPort)
	p.await(t, "topology_gate_ready == 1 and on () rte_last_success_timestamp_seconds > 0")
	alerts := alertExpressions(t, gateAlertsFile)
	for name, expression := range alerts {
		if result, err := p.query(ctx, expression, time.Now()); err != nil || len(result) > 0 {
			t.Errorf("%s holds for a healthy gate: %v, %v", name, result, err)
		}
	}

	node.exporter.Kill()
	_, err = cluster.Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "no-exporter"}}, metav1.CreateOptions{})
	must(t, err)
	bind := func(name, target string) {
		pod := simkubelet.GuaranteedPod(name, "1", "1Gi")
		pod.UID = ""
		pod, err := cluster.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		must(t, err)
		must(t, gateproc.Bind(ctx, cluster.Client, pod, target))
	}
	bind("judged", node.Name)
	bind("unjudged", "no-exporter")
	p.await(t, alerts["TopologyGateCannotJudgeNodes"])
	p.await(t, alerts["TopologyGatePassesPodsUnjudged"])
	if result, err := p.query(ctx, alerts["TopologyGateIsNotReached"], time.Now()); err != nil || len(result) > 0 {
		t.Errorf("the webhook counts as not reached: %v, %v", result, err)
	}
	must(t, gate.RemoveWebhook(ctx))
	bind("unseen", node.Name)
	p.await(t, alerts["TopologyGateIsNotReached"])
	// The test's certificate lasts a month.
	p.await(t, strings.Replace(alerts["TopologyGateCertificateExpiring"], "14 *", "32 *", 1))
	for _, queries := range dashboardQueries(t, "gate.json", "") {
		p.await(t, "("+queries[0]+") >= 0")
	}
	gate.Kill()
	p.await(t, alerts["TopologyGateDown"])
}
