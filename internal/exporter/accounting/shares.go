package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// asAllocated returns a pod's object. If a container holds other amounts than it requests, the pod was resized, and the
// kubelet goes by what it has allocated. The result is then a copy that says so, whatever the pod's status tells.
func asAllocated(pod Pod) *node.Pod {
	object := pod.Object
	if object == nil {
		return nil
	}
	for _, held := range pod.Holdings {
		i := slices.IndexFunc(object.Containers, func(c node.Container) bool { return c.Name == held.Container })
		if i < 0 || object.Containers[i].Role == node.Init || len(object.Containers[i].Charged) > 0 {
			continue
		}
		if charged := resized(object.Containers[i], held.Resources); len(charged) > 0 {
			object = new(*object)
			object.Containers = slices.Clone(object.Containers)
			object.Containers[i].Charged = charged
		}
	}
	return object
}

func resized(c node.Container, held node.Resources) (charged []node.Request) {
	if cpus := int64(len(held.CPUs)) * node.MilliPerCPU; cpus > 0 && cpus != c.MilliCPU {
		charged = append(charged, node.Request{Name: corev1.ResourceCPU, Count: cpus})
	}
	for _, block := range held.Memory {
		if block.Resource == corev1.ResourceMemory && block.Bytes > 0 && block.Bytes != c.PlainMemory() {
			charged = append(charged, node.Request{Name: block.Resource, Count: block.Bytes})
		}
	}
	return charged
}

// cpusOf returns a set, since an init container shares its CPUs with the containers after it.
func (t *stocktaking) cpusOf(pod Pod) []int {
	if !t.PinsCPUs {
		return nil
	}
	var indexes []int
	for _, held := range pod.Holdings {
		indexes = slices.AppendSeq(indexes, t.layout.indexesOf(held.CPUs))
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
	pool, index, isHealthy := t.findHealthy(held.Resource, id)
	if isHealthy {
		isTaken = !t.isCharged[pool][index]
		// The object leaves an excluded pod out, so another holder of the same device must still be charged.
		if !isExcluded {
			t.isCharged[pool][index] = true
		}
		return t.stockOfPool[pool], isTaken
	}
	stock = t.stockLike(held)
	if device := (node.Device{Resource: held.Resource, ID: id}); !t.unhealthy[device] {
		t.unhealthy[device] = true
		t.Devices[stock].Total++
	}
	return stock, false
}

// findHealthy first tries the id after the last one found, since a pod's ids are sorted and often neighbours.
// With 40,000 ids held, searching for each took a quarter of the daemon's time.
func (t *stocktaking) findHealthy(resource corev1.ResourceName, id string) (pool, index int, found bool) {
	healthy := t.statement.Allocatable.Devices
	pool, index = t.lastPool, t.lastIndex+1
	found = pool < len(healthy) && index < len(healthy[pool].IDs) && healthy[pool].IDs[index] == id && healthy[pool].Resource == resource
	if !found {
		pool, index, found = healthy.Find(resource, id)
	}
	t.lastPool, t.lastIndex = pool, index
	return pool, index, found
}
