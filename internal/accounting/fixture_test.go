package accounting

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	gi  = int64(1) << 30
	nic = corev1.ResourceName("example.com/nic")
)

// newInput returns an idle node with zones of four CPUs and 9Gi. CPU 0 and 1Gi of each zone are reserved.
func newInput(zoneIDs ...int) Input {
	r := &node.Reading{HasObjects: true, Policy: node.Policy{Topology: node.SingleNUMANode}}
	for i, id := range zoneIDs {
		cpus, distances := []int{4 * i, 4*i + 1, 4*i + 2, 4*i + 3}, slices.Repeat([]int64{21}, len(zoneIDs))
		distances[i] = 10
		r.Machine.Zones = append(r.Machine.Zones, node.Zone{ID: id, CPUs: cpus, MemoryBytes: 9 * gi, Distances: distances})
		r.Allocatable.CPUs = append(r.Allocatable.CPUs, cpus...)
		r.Allocatable.Memory = append(r.Allocatable.Memory, memory(8*gi, id)...)
	}
	r.Allocatable.CPUs = r.Allocatable.CPUs[1:]
	rule := fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
	return Input{Reading: r, Settings: Settings{Fingerprint: true, Rule: rule}}
}

func memory(bytes int64, zones ...int) []node.MemoryBlock {
	return []node.MemoryBlock{{Resource: corev1.ResourceMemory, Bytes: bytes, Zones: zones}}
}

func nics(zone int, ids ...string) (devices []node.Device) {
	for _, id := range ids {
		devices = append(devices, node.Device{Resource: nic, ID: id, Zone: zone})
	}
	return devices
}

func named(name string) node.PodName { return node.PodName{Namespace: "ns", Name: name} }

// addPod adds a Guaranteed pod with a container, named from "a" on, for each holding. Pods come in order of name.
func (in Input) addPod(name string, phase corev1.PodPhase, holdings ...node.Resources) (*node.Pod, *node.PodResources) {
	object, listed := node.Pod{Name: named(name), UID: types.UID(name), Phase: phase, Guaranteed: true}, node.PodResources{Name: named(name)}
	for i, held := range holdings {
		container := string(rune('a' + i))
		object.Containers = append(object.Containers, node.Container{Name: container, Role: node.App, MilliCPU: 1000 * int64(len(held.CPUs)), MemoryBytes: 1})
		listed.Containers = append(listed.Containers, node.ContainerResources{Name: container, Resources: held})
	}
	r := in.Reading
	r.Objects, r.Listed = append(r.Objects, object), append(r.Listed, listed)
	return &r.Objects[len(r.Objects)-1], &r.Listed[len(r.Listed)-1]
}

func expectAmounts(t *testing.T, report *Report, zone int, want Resource) {
	t.Helper()
	if resources := report.Zones[zone].Resources; !slices.Contains(resources, want) {
		t.Errorf("zone %d has %v, want %v", zone, resources, want)
	}
}

func expectHashed(t *testing.T, report *Report, names ...string) {
	t.Helper()
	var want []node.PodName
	for _, name := range names {
		want = append(want, named(name))
	}
	if got := report.Fingerprint; !slices.Equal(got.Pods, want) || got.Value != fingerprint.Sign(want) {
		t.Errorf("the fingerprint is %+v, want that of %v", got, want)
	}
}
