package ledger

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// withoutReusedMemory takes from the plain init containers' blocks what later containers have reused.
//
// The memory manager first records an init container's whole request. It cuts that entry down only after it has given
// the same memory to the app, and List can show the app's block before the state file shows the cut. So the sum of both
// is bounded here by the most that the containers need at once.
func withoutReusedMemory(pod *node.Pod, holdings []node.Holding) []node.Holding {
	for i, held := range holdings {
		if !pod.IsInit(held.Container) {
			continue
		}
		holdings[i].Memory = slices.Clone(held.Memory)
		for j, block := range held.Memory {
			holdings[i].Memory[j].Bytes -= min(block.Bytes, countedTwice(pod, holdings, block))
		}
	}
	return holdings
}

// countedTwice returns by how much a pod's blocks of one resource, on the same zones, exceed what it needs at once.
func countedTwice(pod *node.Pod, holdings []node.Holding, like node.MemoryBlock) int64 {
	var total int64
	blocks := map[string]int64{}
	for _, held := range holdings {
		for _, block := range held.Memory {
			if held.Container != "" && block.Resource == like.Resource && slices.Equal(block.Zones, like.Zones) {
				blocks[held.Container] += block.Bytes
				total += block.Bytes
			}
		}
	}
	peak := pod.Peak(func(c node.Container) []node.Request {
		bytes, isOnZones := blocks[c.Name]
		if isOnZones && c.Role == node.Init {
			bytes = max(bytes, node.AmountOf(c.Requests(), like.Resource))
		}
		return []node.Request{{Name: like.Resource, Count: bytes}}
	})
	return max(0, total-node.AmountOf(peak, like.Resource))
}
