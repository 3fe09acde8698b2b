package accounting

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// cpusOf returns a set, since an init container shares its CPUs with the containers after it.
func (t *stocktaking) cpusOf(pod Pod) []int {
	if !t.PinsCPUs {
		return nil
	}
	var indexes []int
	for _, held := range pod.Holdings {
		indexes = append(indexes, t.indexesOf(held.CPUs)...)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// memoryOf counts pod-level memory alone, where there is some, since it includes every container's.
func (t *stocktaking) memoryOf(pod Pod) []node.MemoryShare {
	if !t.PinsMemory {
		return nil
	}
	var shares []node.MemoryShare
	var podLevel []node.MemoryBlock
	for _, held := range pod.Holdings {
		for _, block := range held.Memory {
			share := node.MemoryShare{
				Stock: t.MemoryStockOf(block.Resource),
				Zones: node.ZonesOf(block.Zones...) & t.zones,
				Bytes: min(max(block.Bytes, 0), node.MaxAmount),
			}
			isCovered := slices.ContainsFunc(podLevel, func(b node.MemoryBlock) bool { return b.Resource == block.Resource })
			if !isCovered && share.Stock >= 0 && share.Zones != 0 {
				shares = append(shares, share)
			}
		}
		if held.Container == "" {
			podLevel = held.Memory
		}
	}
	return shares
}

func (t *stocktaking) devicesOf(pod Pod) []node.DeviceShare {
	var all node.Devices
	for _, held := range pod.Holdings {
		all = all.Union(held.Devices)
	}
	var shares []node.DeviceShare
	for _, pool := range all {
		for _, id := range pool.IDs {
			stock, isTaken := t.book(pool, id, pod.Excluded)
			i := slices.IndexFunc(shares, func(share node.DeviceShare) bool { return share.Stock == stock })
			if i < 0 {
				i = len(shares)
				shares = append(shares, node.DeviceShare{Stock: stock})
			}
			shares[i].Held++
			if isTaken {
				shares[i].Taken++
			}
		}
	}
	return shares
}

// book returns the stock of a device that is held, and whether this holder is the one that keeps it from being free.
// A device on two zones is taken in both, whichever the holder's entry names.
func (t *stocktaking) book(held node.DevicePool, id string, isExcluded bool) (stock int, isTaken bool) {
	healthy := t.statement.Allocatable.Devices
	pool, index, isHealthy := healthy.Find(held.Resource, id)
	if isHealthy {
		isTaken = !t.isCharged[pool][index]
		// The object leaves an excluded pod out, so another holder of the same device must still be charged.
		if !isExcluded {
			t.isCharged[pool][index] = true
		}
		return t.stockLike(healthy[pool]), isTaken
	}
	stock = t.stockLike(held)
	if device := (node.Device{Resource: held.Resource, ID: id}); !t.unhealthy[device] {
		t.unhealthy[device] = true
		t.Devices[stock].Total++
	}
	return stock, false
}
