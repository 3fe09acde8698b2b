package allocation

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
)

// FromAllocatable converts the kubelet's allocatable reply.
func FromAllocatable(reply *podresourcesv1.AllocatableResourcesResponse) Resources {
	return convert(reply.GetCpuIds(), reply.GetMemory(), reply.GetDevices())
}

// FromList converts the pods of the kubelet's List reply, and orders them by name.
func FromList(listed []*podresourcesv1.PodResources) []Pod {
	pods := make([]Pod, len(listed))
	for i, pod := range listed {
		containers := make([]Container, len(pod.GetContainers()))
		for j, c := range pod.GetContainers() {
			containers[j] = Container{c.GetName(), convert(c.GetCpuIds(), c.GetMemory(), c.GetDevices())}
		}
		pods[i] = Pod{
			Name:       workload.Name{Namespace: pod.GetNamespace(), Name: pod.GetName()},
			Containers: containers,
			Shared:     convert(pod.GetCpuIds(), pod.GetMemory(), nil),
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return a.Name.Compare(b.Name) })
	pods = mergeNamesakes(pods)
	for _, pod := range pods {
		slices.SortFunc(pod.Containers, compareContainers)
	}
	return pods
}

// mergeNamesakes joins a force-deleted pod, which the kubelet is still stopping, with its successor.
func mergeNamesakes(sorted []Pod) []Pod {
	merged := sorted[:0]
	for _, pod := range sorted {
		if len(merged) == 0 || merged[len(merged)-1].Name != pod.Name {
			merged = append(merged, pod)
			continue
		}
		first := &merged[len(merged)-1]
		first.Containers = append(first.Containers, pod.Containers...)
		first.Shared.CPUs = append(first.Shared.CPUs, pod.Shared.CPUs...)
		first.Shared.Memory = append(first.Shared.Memory, pod.Shared.Memory...)
		first.Shared.Sort()
	}
	return merged
}

func compareContainers(a, b Container) int {
	if a.Name != b.Name {
		return strings.Compare(a.Name, b.Name)
	}
	if order := slices.Compare(b.CPUs, a.CPUs); order != 0 {
		return order
	}
	return slices.CompareFunc(b.Devices, a.Devices, CompareDevices)
}

func convert(cpus []int64, memory []*podresourcesv1.ContainerMemory, devices []*podresourcesv1.ContainerDevices) Resources {
	var set Resources
	set.CPUs = slices.Grow(set.CPUs, len(cpus))
	for _, cpu := range cpus {
		set.CPUs = append(set.CPUs, int(cpu))
	}
	for _, block := range memory {
		var zones []int
		for _, node := range block.GetTopology().GetNodes() {
			zones = append(zones, int(node.GetID()))
		}
		set.Memory = append(set.Memory, Block{corev1.ResourceName(block.GetMemoryType()), int64(min(block.GetSize(), math.MaxInt64)), zones})
	}
	set.Devices = slices.Grow(set.Devices, len(devices))
	for _, group := range devices {
		resource, nodes := corev1.ResourceName(group.GetResourceName()), group.GetTopology().GetNodes()
		for _, id := range group.GetDeviceIds() {
			if len(nodes) == 0 {
				set.Devices = append(set.Devices, Device{resource, id, NoZone})
			}
			for _, node := range nodes {
				set.Devices = append(set.Devices, Device{resource, id, int(node.GetID())})
			}
		}
	}
	set.Sort()
	return set
}
