// Package nodetest builds readings, inventories and pods for the tests of the pure packages.
package nodetest

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Gi is a gibibyte, and NIC the name of a device.
const (
	Gi  = int64(1) << 30
	NIC = corev1.ResourceName("example.com/nic")
)

// Idle returns a node with zones of two cores, four CPUs and 9Gi. CPU 0 and 1Gi of each zone are reserved.
// Its kubelet started an hour before.
func Idle(zoneIDs ...int) *node.Reading {
	at := time.Date(2030, 1, 1, 1, 0, 0, 0, time.UTC)
	r := &node.Reading{At: at, KubeletStarted: at.Add(-time.Hour), HasPodObjects: true, Policy: node.Policy{Topology: node.SingleNUMANode}}
	for i, id := range zoneIDs {
		cpus, distances := []int{4 * i, 4*i + 1, 4*i + 2, 4*i + 3}, slices.Repeat([]int64{21}, len(zoneIDs))
		distances[i] = 10
		r.Machine.Zones = append(r.Machine.Zones, node.Zone{ID: id, CPUs: cpus, MemoryBytes: 9 * Gi, Distances: distances})
		r.Machine.Cores = append(r.Machine.Cores, node.Core{CPUs: cpus[:2]}, node.Core{CPUs: cpus[2:]})
		r.Allocatable.CPUs = append(r.Allocatable.CPUs, cpus...)
		r.Allocatable.Memory = append(r.Allocatable.Memory, Memory(8*Gi, id)...)
	}
	r.Allocatable.CPUs = r.Allocatable.CPUs[1:]
	return r
}

// Memory returns one block.
func Memory(bytes int64, zones ...int) []node.MemoryBlock {
	return []node.MemoryBlock{{Resource: corev1.ResourceMemory, Bytes: bytes, Zones: zones}}
}

// NICs returns devices on one zone.
func NICs(zone int, ids ...string) node.Devices {
	var entries []node.Device
	for _, id := range ids {
		entries = append(entries, node.Device{Resource: NIC, ID: id, Zone: zone})
	}
	return node.PoolDevices(entries)
}

// Named returns the name of a pod in the namespace ns.
func Named(name string) node.PodName { return node.PodName{Namespace: "ns", Name: name} }

// AddPod adds a Guaranteed pod, whose UID is its name, with a container for each holding, named from "a" on.
// Add pods in order of name. The results are valid until the next pod is added.
func AddPod(r *node.Reading, name string, phase corev1.PodPhase, holdings ...node.Resources) (*node.Pod, *node.PodResources) {
	object := node.Pod{Name: Named(name), UID: types.UID(name), Phase: phase, Guaranteed: true}
	listed := node.PodResources{Name: Named(name)}
	for i, held := range holdings {
		container := string(rune('a' + i))
		object.Containers = append(object.Containers, node.Container{
			Name: container, Role: node.App, MilliCPU: 1000 * int64(len(held.CPUs)), MemoryBytes: 1,
		})
		listed.Containers = append(listed.Containers, node.ContainerResources{Name: container, Resources: held})
	}
	r.PodObjects, r.Listed = append(r.PodObjects, object), append(r.Listed, listed)
	return &r.PodObjects[len(r.PodObjects)-1], &r.Listed[len(r.Listed)-1]
}
