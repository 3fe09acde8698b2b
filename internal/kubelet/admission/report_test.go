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
	if !slices.Equal(n.Devices, []node.DeviceKind{devicesOn(nodetest.NIC, 1, 0, 8), devicesOn(nodetest.NIC, 1, 8), broken}) {
		t.Error(n.Devices)
	}
	for pod, want := range map[string]string{"cpu=2 memory=1Gi nic=1": "4-5@8 dev@8", "burstable nic=2": "TopologyAffinityError"} {
		if got := spell(n.Admit(podOf(pod))); got != want {
			t.Errorf("%s: got %s, want %s", pod, got, want)
		}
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
