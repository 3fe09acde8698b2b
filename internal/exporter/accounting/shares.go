package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// asAllocated returns a pod's object. If a container holds other amounts than it requests, the pod was resized, and the
// kubelet goes by what it has allocated. The result is then a copy that says so, whatever the pod's status tells.
func asAllocated(pod node.ReportedPod) *node.Pod {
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

// cpusOf returns the indexes of a pod's CPUs, each once. An init container shares its CPUs with the containers after it.
func (b *inventoryBuilder) cpusOf(pod node.ReportedPod) []int {
	if !b.PinsCPUs {
		return nil
	}
	var indexes []int
	for _, held := range pod.Holdings {
		indexes = slices.AppendSeq(indexes, b.layout.indexesOf(held.CPUs))
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// memoryOf returns a pod's memory blocks. If there is pod-level memory only that counts, since it includes every
// container's.
func (b *inventoryBuilder) memoryOf(pod node.ReportedPod) []node.MemoryShare {
	if !b.PinsMemory {
		return nil
	}
	var shares []node.MemoryShare
	var podLevel []node.MemoryBlock
	for _, held := range pod.Holdings {
		for _, block := range held.Memory {
			share := node.MemoryShare{
				Kind:  b.MemoryKindOf(block.Resource),
				Zones: node.ZonesOf(block.Zones...) & b.zones,
				Bytes: min(max(block.Bytes, 0), node.MaxAmount),
			}
			isCovered := slices.ContainsFunc(podLevel, func(shared node.MemoryBlock) bool { return shared.Resource == block.Resource })
			if !isCovered && share.Kind >= 0 && share.Zones != 0 {
				shares = append(shares, share)
			}
		}
		if held.Container == "" {
			podLevel = held.Memory
		}
	}
	return shares
}

func (b *inventoryBuilder) devicesOf(pod node.ReportedPod) []node.DeviceShare {
	var all node.Devices
	for _, held := range pod.Holdings {
		all = all.Union(held.Devices)
	}
	var shares []node.DeviceShare
	for _, pool := range all {
		for _, id := range pool.IDs {
			kind, isTaken := b.chargeDevice(pool, id, pod.Excluded)
			i := slices.IndexFunc(shares, func(share node.DeviceShare) bool { return share.Kind == kind })
			if i < 0 {
				i = len(shares)
				shares = append(shares, node.DeviceShare{Kind: kind})
			}
			shares[i].Held++
			if isTaken {
				shares[i].Taken++
			}
		}
	}
	return shares
}

// chargeDevice returns the kind of a device that a pod holds, and whether it is this pod that keeps the device from
// being free. A device on two zones is taken in both, whichever of them the pod's entry names.
func (b *inventoryBuilder) chargeDevice(held node.DevicePool, id string, isExcluded bool) (kind int, isTaken bool) {
	pool, index, isHealthy := b.findHealthy(held.Resource, id)
	if isHealthy {
		isTaken = !b.isCharged[pool][index]
		// The object leaves an excluded pod out, so another holder of the same device must still be charged.
		if !isExcluded {
			b.isCharged[pool][index] = true
		}
		return b.kindOfPool[pool], isTaken
	}
	kind = b.deviceKindOf(held)
	if device := (node.Device{Resource: held.Resource, ID: id}); !b.unhealthy[device] {
		b.unhealthy[device] = true
		b.Devices[kind].Total++
	}
	return kind, false
}

// findHealthy first tries the id after the last one found, since a pod's ids are sorted and often neighbours.
// With 40,000 ids held, searching for each took a quarter of the daemon's time.
func (b *inventoryBuilder) findHealthy(resource corev1.ResourceName, id string) (pool, index int, found bool) {
	healthy := b.statement.Allocatable.Devices
	pool, index = b.lastPool, b.lastIndex+1
	found = pool < len(healthy) && index < len(healthy[pool].IDs) && healthy[pool].IDs[index] == id && healthy[pool].Resource == resource
	if !found {
		pool, index, found = healthy.Find(resource, id)
	}
	b.lastPool, b.lastIndex = pool, index
	return pool, index, found
}
