package simkubelet

import (
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Replies is what the two calls answer.
type Replies struct {
	List        *podresourcesv1.ListPodResourcesResponse
	Allocatable *podresourcesv1.AllocatableResourcesResponse
}

// Replies returns what the kubelet would answer now.
func (k *Kubelet) Replies() Replies {
	k.mu.Lock()
	defer k.mu.Unlock()
	return Replies{k.listReply(), k.allocatableReply()}
}

// SetReplies makes the kubelet give canned replies, or its own again for nil.
func (k *Kubelet) SetReplies(replies *Replies) { k.change(func() { k.canned = replies }) }

func (k *Kubelet) listReply() *podresourcesv1.ListPodResourcesResponse {
	if k.canned != nil {
		return k.canned.List
	}
	unlistedFrom := Released
	if k.legacyList {
		unlistedFrom = Removed
	}
	var pods []*podresourcesv1.PodResources
	for _, pod := range k.pods {
		if pod.stage >= Listed && pod.stage < unlistedFrom {
			pods = append(pods, podReply(pod, k.warmth == PodsEmptied))
		}
	}
	switch k.warmth {
	case RepliesEmpty:
		pods = nil
	case SomePodsListed:
		pods = pods[:len(pods)/2]
	default:
	}
	return &podresourcesv1.ListPodResourcesResponse{PodResources: shuffled(pods)}
}

func podReply(pod *admittedPod, isEmptied bool) *podresourcesv1.PodResources {
	reply := &podresourcesv1.PodResources{Namespace: pod.namespace, Name: pod.name}
	for _, held := range pod.containers {
		if held.plainInit {
			continue
		}
		container := &podresourcesv1.ContainerResources{Name: held.name}
		reply.Containers = append(reply.Containers, container)
		if isEmptied || pod.forgotten {
			continue
		}
		if pod.stage >= DevicesListed {
			for _, device := range held.devices {
				container.Devices = appendDevice(container.Devices, device.resource, device.Device)
			}
			shuffled(container.Devices)
		}
		if pod.stage >= CPUsListed {
			container.CpuIds = shuffled(appendCPUs(nil, held.cpus))
		}
		if pod.stage >= MemoryListed || pod.stage >= MemoryListedEarly && pod.hasInitMemory() {
			for _, b := range held.memory {
				container.Memory = append(container.Memory, memoryReply(b))
			}
		}
	}
	return reply
}

func (k *Kubelet) allocatableReply() *podresourcesv1.AllocatableResourcesResponse {
	if k.canned != nil {
		return k.canned.Allocatable
	}
	reply := &podresourcesv1.AllocatableResourcesResponse{}
	if k.warmth < SomePodsListed {
		return reply
	}
	for _, zone := range k.machine {
		if !k.config.CPUManagerOff {
			reply.CpuIds = appendCPUs(reply.CpuIds, zone.allocatableCPUs())
		}
		for resource, size := range zone.allocatableMemory() {
			if !k.config.MemoryManagerOff {
				reply.Memory = append(reply.Memory, memoryReply(block{resource, []int{zone.ID}, size}))
			}
		}
	}
	for resource, devices := range k.plugins {
		for _, device := range devices {
			if k.warmth == DevicesBack && !device.Unhealthy {
				reply.Devices = appendDevice(reply.Devices, resource, device)
			}
		}
	}
	shuffled(reply.CpuIds)
	shuffled(reply.Devices)
	return reply
}

func appendCPUs(ids []int64, cpus []int) []int64 {
	for _, cpu := range cpus {
		ids = append(ids, int64(cpu))
	}
	return ids
}

// appendDevice adds one entry for each zone of the device.
func appendDevice(
	entries []*podresourcesv1.ContainerDevices, resource corev1.ResourceName, device Device,
) []*podresourcesv1.ContainerDevices {
	for i := range max(1, len(device.Zones)) {
		entry := &podresourcesv1.ContainerDevices{ResourceName: string(resource), DeviceIds: []string{device.ID}}
		if len(device.Zones) > 0 {
			entry.Topology = topology(device.Zones[i])
		}
		entries = append(entries, entry)
	}
	return entries
}

func memoryReply(b block) *podresourcesv1.ContainerMemory {
	return &podresourcesv1.ContainerMemory{MemoryType: string(b.resource), Size: uint64(b.size), Topology: topology(b.zones...)}
}

func topology(zones ...int) *podresourcesv1.TopologyInfo {
	info := &podresourcesv1.TopologyInfo{}
	for _, zone := range zones {
		info.Nodes = append(info.Nodes, &podresourcesv1.NUMANode{ID: int64(zone)})
	}
	return info
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
