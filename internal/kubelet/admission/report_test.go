package admission

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

func TestExcludedPodsAndUnhealthyDevicesCountAsForTheKubelet(t *testing.T) {
	r := nodetest.Idle(0, 8)
	r.Policy.Scope, r.Allocatable.Devices = node.ContainerScope, nodetest.NICs(0, "a").Union(nodetest.NICs(8, "a", "b"))
	nodetest.AddPod(r, "done", corev1.PodSucceeded, node.Resources{CPUs: []int{4, 5}})
	nodetest.AddPod(r, "hidden", corev1.PodRunning, node.Resources{CPUs: []int{2, 3}, Devices: nodetest.NICs(0, "a", "broken")})
	n := New(accounting.Build(ledger.New().Update(r), accounting.Exclusions{Namespace: "other"}).Inventory)

	broken := devicesOn(nodetest.NIC, 1, 0)
	broken.Healthy = 0
	if !slices.Equal(n.Devices, []node.DeviceStock{devicesOn(nodetest.NIC, 1, 0, 8), devicesOn(nodetest.NIC, 1, 8), broken}) {
		t.Error(n.Devices)
	}
	for pod, want := range map[string]string{"cpu=2 memory=1Gi nic=1": "4-5@8 dev@8", "burstable nic=2": "TopologyAffinityError"} {
		if got := spell(n.Admit(podOf(pod))); got != want {
			t.Errorf("%s: got %s, want %s", pod, got, want)
		}
	}
}

func TestSpreads(t *testing.T) {
	r := nodetest.Idle(0, 1)
	onZone := func(zone, cpu int) node.Resources {
		return node.Resources{CPUs: []int{cpu}, Memory: nodetest.Memory(1, zone)}
	}
	dual, far := onZone(1, 4), onZone(0, 1)
	dual.Devices, far.Devices = nodetest.NICs(0, "dual").Union(nodetest.NICs(1, "dual")), nodetest.NICs(1, "far")
	nodetest.AddPod(r, "a-dual", corev1.PodRunning, dual)
	nodetest.AddPod(r, "b-far", corev1.PodRunning, far)
	nodetest.AddPod(r, "c-split", corev1.PodRunning, onZone(0, 2), onZone(1, 5))
	nodetest.AddPod(r, "d-claim", corev1.PodRunning, onZone(0, 3))
	nodetest.AddPod(r, "e-shared", corev1.PodRunning, node.Resources{})
	claimed := []node.DRADevice{{Zones: []int{1}, Holders: []node.DRAHolder{{Pod: nodetest.Named("d-claim"), Container: "a"}}}}

	var got []Alignment
	for _, spread := range Spreads(accounting.Build(ledger.New().Update(r), accounting.Exclusions{}), claimed) {
		got = append(got, spread.Alignment)
	}
	if !slices.Equal(got, []Alignment{Aligned, Misaligned, AlignedByContainer, Misaligned}) {
		t.Error(got)
	}
}

func TestDevicesAreRefusedBeforeTheNodeShowsThatTheirPluginHasFailed(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.NodeAllocatable = node.RequestsOf(listOf("pods=10 nic=2"))
	books := ledger.New()
	books.RecallDeviceNames([]node.ZoneDevice{{Zone: 0, Resource: nodetest.NIC}})
	n := New(accounting.Build(books.Update(r), accounting.Exclusions{}).Inventory)
	if answer := n.Admit(podOf("burstable nic=1")); answer.Verdict != Rejected {
		t.Errorf("%+v", answer)
	}
}
