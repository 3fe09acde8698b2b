package advice

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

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
