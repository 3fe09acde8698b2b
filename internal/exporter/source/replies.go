package source

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// FromAllocatable converts the kubelet's allocatable reply.
func FromAllocatable(reply *podresourcesv1.AllocatableResourcesResponse) node.Resources {
	return convert(reply.GetCpuIds(), reply.GetMemory(), reply.GetDevices())
}

// FromList converts the pods of the kubelet's List reply, and orders them by name.
func FromList(listed []*podresourcesv1.PodResources) []node.PodResources {
	pods := make([]node.PodResources, len(listed))
	for i, pod := range listed {
		containers := make([]node.ContainerResources, len(pod.GetContainers()))
		for j, c := range pod.GetContainers() {
			containers[j] = node.ContainerResources{Name: c.GetName(), Resources: convert(c.GetCpuIds(), c.GetMemory(), c.GetDevices())}
		}
		pods[i] = node.PodResources{
			Name:       node.PodName{Namespace: pod.GetNamespace(), Name: pod.GetName()},
			Containers: containers,
			Shared:     convert(pod.GetCpuIds(), pod.GetMemory(), nil),
			Claims:     claimsOf(pod),
		}
	}
	for _, pod := range pods {
		slices.SortFunc(pod.Containers, compareContainers)
	}
	// A pod that was deleted by force may be listed beside its successor of the same name.
	slices.SortFunc(pods, func(a, b node.PodResources) int {
		if order := a.Name.Compare(b.Name); order != 0 {
			return order
		}
		return slices.CompareFunc(a.Containers, b.Containers, compareContainers)
	})
	return pods
}

func claimsOf(pod *podresourcesv1.PodResources) (claims []node.DRAClaim) {
	for _, container := range pod.GetContainers() {
		for _, claim := range container.GetDynamicResources() {
			for _, device := range claim.GetClaimResources() {
				name := node.DRAName{Driver: device.GetDriverName(), Pool: device.GetPoolName(), Name: device.GetDeviceName()}
				claims = append(claims, node.DRAClaim{DRAName: name, Container: container.GetName()})
			}
		}
	}
	return claims
}

func compareContainers(a, b node.ContainerResources) int {
	if a.Name != b.Name {
		return strings.Compare(a.Name, b.Name)
	}
	if order := slices.Compare(b.CPUs, a.CPUs); order != 0 {
		return order
	}
	return b.Devices.Compare(a.Devices)
}

func convert(cpus []int64, memory []*podresourcesv1.ContainerMemory, devices []*podresourcesv1.ContainerDevices) node.Resources {
	var set node.Resources
	set.CPUs = slices.Grow(set.CPUs, len(cpus))
	for _, cpu := range cpus {
		set.CPUs = append(set.CPUs, int(cpu))
	}
	for _, block := range memory {
		var zones []int
		for _, zone := range block.GetTopology().GetNodes() {
			zones = append(zones, int(zone.GetID()))
		}
		set.Memory = append(set.Memory, node.MemoryBlock{
			Resource: corev1.ResourceName(block.GetMemoryType()), Bytes: int64(min(block.GetSize(), math.MaxInt64)), Zones: zones,
		})
	}
	set.Devices = poolDevices(devices)
	set.Sort()
	return set
}

func poolDevices(groups []*podresourcesv1.ContainerDevices) node.Devices {
	entries := make([]node.Device, 0, len(groups))
	for _, group := range groups {
		resource := corev1.ResourceName(group.GetResourceName())
		zones := group.GetTopology().GetNodes()
		for _, id := range group.GetDeviceIds() {
			if len(zones) == 0 {
				entries = append(entries, node.Device{Resource: resource, ID: id, Zone: node.NoZone})
			}
			for _, zone := range zones {
				entries = append(entries, node.Device{Resource: resource, ID: id, Zone: int(zone.GetID())})
			}
		}
	}
	return node.PoolDevices(entries)
}
