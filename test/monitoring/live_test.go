//go:build e2e

package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// exportedNode is a simulated node with the real exporter on it.
type exportedNode struct {
	*simnode.Node
	exporter    *process.Process
	metricsPort string
}

func startNode(ctx context.Context, t *testing.T, cluster *controlplane.ControlPlane, name string, identity *rest.Config) exportedNode {
	t.Helper()
	node, err := simnode.New(ctx, cluster.Client, name, simkubelet.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	kubeconfig, port := filepath.Join(node.Dir, "kubeconfig"), freePort(t)
	must(t, controlplane.WriteKubeconfig(kubeconfig, identity))
	flags := append(node.ExporterFlags(kubeconfig), "--sleep-interval=500ms", "--metrics-mode=http", "--metrics-ip=127.0.0.1", "--metrics-port="+port)
	return exportedNode{node, background(t, "resource-topology-exporter", flags...), port}
}

// withoutPods returns an identity that may do all that an exporter does, but read Pods.
func withoutPods(ctx context.Context, t *testing.T, cluster *controlplane.ControlPlane) *rest.Config {
	t.Helper()
	meta := metav1.ObjectMeta{Name: "without-pods"}
	_, err := cluster.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Resources: []string{"nodes", "noderesourcetopologies"}, Verbs: []string{"*"}},
	}}, metav1.CreateOptions{})
	must(t, err)
	_, err = cluster.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: meta.Name}},
	}, metav1.CreateOptions{})
	must(t, err)
	identity, err := cluster.ConfigFor(meta.Name)
	must(t, err)
	return identity
}

// dashboardQueries returns each panel's queries by its title, with Grafana's variables filled in for one node.
func dashboardQueries(t *testing.T, file, node string) map[string][]string {
	t.Helper()
	data, err := os.ReadFile("../../deploy/grafana/" + file)
	must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal(data, &dashboard))
	variables := strings.NewReplacer("$node", node, "$__rate_interval", "5m")
	queries := map[string][]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
}

// One story, since Prometheus needs seconds to start: a healthy node, then one fault after another.
func TestAgainstRealExporters(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cluster, err := controlplane.Start(ctx, controlplane.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	narrow := startNode(ctx, t, cluster, "narrow", withoutPods(ctx, t, cluster))
	node := startNode(ctx, t, cluster, "worker", cluster.Config)
	p := startPrometheus(t, node.metricsPort, narrow.metricsPort)
	alerts, panels := alertExpressions(t, alertsFile), dashboardQueries(t, "dashboard.json", node.Name)
	awaitAlert := func(name, labels string) {
		t.Helper()
		p.await(t, fmt.Sprintf("ALERTS{alertname=%q, %s}", name, labels))
	}

	pod := simkubelet.GuaranteedPod("database", "2", "1Gi")
	must(t, node.Kubelet.RegisterPlugin("example.com/nic", simkubelet.SmallMachine().Devices(2)))
	must(t, node.Run(ctx, pod))
	for zone, free := range node.Kubelet.Available() {
		for title, want := range map[string]int64{
			"Free CPUs by zone":      free["cpu"],
			"Free memory by zone":    free["memory"],
			"Free hugepages by zone": free[simkubelet.Hugepages],
			"Free devices by zone":   free["example.com/nic"],
		} {
			p.await(t, fmt.Sprintf(`(%s) == %d and on (zone) rte_zone_resource_capacity{zone="node-%d"}`, panels[title][0], want, zone))
		}
	}
	for name, expression := range alerts {
		if result, err := p.query(ctx, "("+expression+`) unless on (node) rte_fingerprint_source_info{node="narrow"}`, time.Now()); err != nil || len(result) > 0 {
			t.Errorf("%s holds on a healthy node: %v, %v", name, result, err)
		}
	}
	awaitAlert("TopologyFingerprintFromKubelet", `node="narrow"`)

	node.Kubelet.KillPlugin("example.com/nic")
	must(t, node.Kubelet.Configure(simkubelet.Config{TopologyPolicy: simkubelet.Restricted}))
	rejected := simkubelet.BurstablePod("rejected")
	must(t, node.Bind(ctx, rejected))
	rejected.Status.Phase, rejected.Status.Reason = "Failed", "TopologyAffinityError"
	_, err = cluster.Pods(node.Name).UpdateStatus(ctx, rejected, metav1.UpdateOptions{})
	must(t, err)
	must(t, node.Kubelet.Forget(pod))
	for _, name := range []string{"TopologyPodsRejected", "TopologyConfigWaitsForRestart", "TopologyDevicePluginDead", "TopologyPodsInDoubt", "TopologyPodsLost"} {
		awaitAlert(name, `node="worker"`)
	}

	node.Kubelet.Stop()
	awaitAlert("TopologyCyclesFailing", `node="worker", stage="scan"`)
	if result, err := p.query(ctx, alerts["TopologyStale"]+` and on (node) rte_lost_pods{node="worker"}`, time.Now().Add(6*time.Minute)); err != nil || len(result) != 1 {
		t.Errorf("TopologyStale six minutes on: %v, %v", result, err)
	}

	// By now every panel has something to show. The comparison drops NaN.
	for _, queries := range panels {
		for _, query := range queries {
			p.await(t, "("+query+") >= 0")
		}
	}
	quantile, _, _ := strings.Cut(alerts["TopologyPublishingSlow"], ">")
	p.await(t, quantile+"> 0")

	narrow.exporter.Kill()
	awaitAlert("TopologyExporterDown", fmt.Sprintf(`instance="127.0.0.1:%s"`, narrow.metricsPort))
}
