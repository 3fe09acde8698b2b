package integration

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// awaitSamples waits for whole lines of /metrics, in which NODE stands for the node's name.
func (n *node) awaitSamples(d *daemon, samples ...string) {
	n.t.Helper()
	for _, sample := range samples {
		line := "\n" + strings.ReplaceAll(sample, "NODE", n.Name) + "\n"
		d.awaitMetrics(sample, func(page string) bool { return strings.Contains(page, line) })
	}
}

func TestMetricsShowTheLargestPodAndWhatIsStranded(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	must(t, n.SetAllocatable(bounded(t), simkubelet.Limits{"cpu": "7", "memory": "16Gi", "pods": "110"}))
	n.run(simkubelet.GuaranteedPod("fills-zone-0", "3", "1Gi"))
	d := n.start(metricsFlags("http")...)
	n.awaitSamples(d, `rte_largest_pod_cpus{node="NODE"} 4`, `rte_misaligned_pods{node="NODE"} 0`,
		`rte_zone_resource_stranded{node="NODE",resource="example.com/nic",zone="node-0"} 2`,
		`rte_zone_resource_stranded{node="NODE",resource="example.com/nic",zone="node-1"} 0`)
	n.run(simkubelet.NewPod("shared", simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "1500m"})))
	n.awaitSamples(d, `rte_largest_pod_cpus{node="NODE"} 2`)
}

func (n *node) createSlice(name, generation, devices string) {
	n.t.Helper()
	const path = "/apis/resource.k8s.io/v1/resourceslices"
	name = n.Name + "-" + name
	must(n.t, n.plane.Core().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata": {"name": "`+name+`"}, "spec": {
		"driver": "gpu.example.com", "nodeName": "`+n.Name+`", "devices": [`+devices+`],
		"pool": {"name": "pool", "resourceSliceCount": 1, "generation": `+generation+`}}}`)).Do(bounded(n.t)).Error())
	n.t.Cleanup(func() {
		must(n.t, n.plane.Core().Delete().AbsPath(path, name).Body(&metav1.DeleteOptions{}).Do(bounded(n.t)).Error())
	})
}

func TestDRADevicesShowByZoneAndStayOutOfTheObject(t *testing.T) {
	t.Parallel()
	withSlices := role.Chart()
	withSlices.Slices = []string{"list", "watch"}
	n := newNode(t, setup{role: withSlices})
	pod := n.runApp("far")
	replies := n.Kubelet.Replies()
	replies.List.PodResources[0].Containers[0].DynamicResources = []*podresourcesv1.DynamicResource{{
		ClaimResources: []*podresourcesv1.ClaimResource{{DriverName: "gpu.example.com", PoolName: "pool", DeviceName: "gpu-1"}},
	}}
	n.Kubelet.SetReplies(&replies)
	n.createSlice("old", "1", `{"name": "gone", "attributes": {"numa": {"int": 0}}}`)
	d := n.start(metricsFlags("http", "--dra-devices")...)
	n.awaitSamples(d, `rte_dra_devices{driver="gpu.example.com",node="NODE",state="free",zone="node-0"} 1`, `rte_misaligned_pods{node="NODE"} 0`)

	n.createSlice("new", "2", `{"name": "gpu-0", "attributes": {"dra.net/numaNode": {"int": 1}}},
		{"name": "gpu-1", "attributes": {"resource.kubernetes.io/numaNode": {"int": 1}, "numa": {"int": 0}}},
		{"name": "gpu-2", "attributes": {"numaNode": {"int": -1}}}`)
	n.awaitSamples(d, `rte_dra_devices{driver="gpu.example.com",node="NODE",state="free",zone="node-1"} 1`,
		`rte_dra_devices{driver="gpu.example.com",node="NODE",state="allocated",zone="node-1"} 1`, `rte_misaligned_pods{node="NODE"} 1`)
	view := n.command(0, "inspect", "--dra-devices")
	expectText(t, view, "/far node-0 node-0 node-1 misaligned", "FREE node-1 gpu.example.com 1 1", "no NUMA node for 1 device", "/far app gpu.example.com/gpu-1 node-1")
	if strings.Contains(n.command(0, "inspect", "--dra-devices", "-o", "yaml"), "gpu") {
		t.Error("the object names a DRA device")
	}
	n.awaitTruth(pod)
}

func TestDRADevicesWithoutPermissionCostAWarning(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t, metricsFlags("http", "--dra-devices")...)
	d.awaitLog("the devices of DRA drivers cannot be followed")
	expectText(t, n.command(0, "doctor", "--dra-devices"), "warn permission may not list and watch resourceslices")
}

func TestInspectFoldsEmptyZones(t *testing.T) {
	t.Parallel()
	machine := simkubelet.SmallMachine()
	machine[1].ID = 33
	n := newNode(t, setup{Options: simkubelet.Options{Machine: machine}})
	if zones := n.command(0, "inspect", "--zones-only"); strings.Count(zones, "(empty)") != 1 || !strings.Contains(zones, "node-1..32") {
		t.Error(zones)
	}
}
