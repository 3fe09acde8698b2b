package accounting

import (
	"cmp"
	"iter"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func (r *Report) countMemory(s *ledger.Statement) {
	if r.MemoryManagerOff {
		return
	}
	for _, block := range s.Allocatable.Memory {
		r.spread(block, func(_ int, amounts *Resource, bytes int64) int64 {
			// The kubelet counts hugepages at its start only, so the pool may have shrunk since.
			added := min(bytes, amounts.Capacity-amounts.Allocatable)
			amounts.Allocatable += added
			amounts.Available += added
			return added
		})
	}
	take := func(_ int, amounts *Resource, bytes int64) int64 {
		taken := min(bytes, amounts.Available)
		amounts.Available -= taken
		return taken
	}
	type heldBlock struct {
		node.MemoryBlock
		pod *Pod
	}
	var spanning []heldBlock
	for i := range r.Pods {
		if r.Pods[i].Excluded {
			continue
		}
		for block := range r.Pods[i].Blocks() {
			if len(block.Zones) > 1 {
				spanning = append(spanning, heldBlock{block, &r.Pods[i]})
			} else {
				r.spread(block, take)
			}
		}
	}
	// The kubelet does not tell how a block on several zones is split, but it fills them in order, after the single ones.
	slices.SortStableFunc(spanning, func(a, b heldBlock) int {
		return cmp.Or(cmp.Compare(len(a.Zones), len(b.Zones)), slices.Compare(a.Zones, b.Zones))
	})
	for _, block := range spanning {
		r.spread(block.MemoryBlock, func(zone int, amounts *Resource, bytes int64) int64 {
			taken := take(zone, amounts, bytes)
			block.pod.spanning = append(block.pod.spanning, Charge{zone, block.Resource, taken})
			r.Zones[zone].MemoryGroup = block.Zones
			return taken
		})
	}
}

// Blocks yields the memory that the pod holds. Pod-level memory includes every container's share.
func (p *Pod) Blocks() iter.Seq[node.MemoryBlock] {
	return func(yield func(node.MemoryBlock) bool) {
		var podLevel []node.MemoryBlock
		for _, held := range p.Holdings {
			for _, block := range held.Memory {
				isCovered := slices.ContainsFunc(podLevel, func(b node.MemoryBlock) bool { return b.Resource == block.Resource })
				if !isCovered && !yield(block) {
					return
				}
			}
			if held.Container == "" {
				podLevel = held.Memory
			}
		}
	}
}

// spread offers a block to its zones in turn. book returns how much of the rest a zone took.
func (r *Report) spread(block node.MemoryBlock, book func(zone int, amounts *Resource, bytes int64) int64) {
	rest := max(block.Bytes, 0)
	for _, zone := range block.Zones {
		if amounts := r.resource(zone, block.Resource); amounts != nil && node.IsMemory(block.Resource) {
			rest -= book(zone, amounts, rest)
		}
	}
}
