package node

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodName identifies a pod. The kubelet's List gives no UID.
type PodName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n PodName) String() string { return n.Namespace + "/" + n.Name }

// Compare orders by namespace, then name.
func (n PodName) Compare(other PodName) int {
	if n.Namespace != other.Namespace {
		return strings.Compare(n.Namespace, other.Namespace)
	}
	return strings.Compare(n.Name, other.Name)
}

// Pod is a trimmed Pod object. It holds no environment, arguments or volumes.
type Pod struct {
	Name PodName `json:"name"`
	// UID is the one in the kubelet's state files, which for a static pod is not its mirror's.
	UID        types.UID       `json:"uid"`
	Phase      corev1.PodPhase `json:"phase"`
	Guaranteed bool            `json:"guaranteed,omitempty"`
	Containers []Container     `json:"containers"`
}

// Role tells when a container runs.
type Role string

// The roles. The kubelet lists what App and Sidecar containers hold, but not Init.
const (
	App     Role = "app"
	Sidecar Role = "sidecar"
	Init    Role = "init"
)

// Container is a container's requests.
type Container struct {
	Name     string `json:"name"`
	Role     Role   `json:"role"`
	MilliCPU int64  `json:"milliCPU,omitempty"`
	// MemoryBytes includes hugepages.
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// Extended is in order of name.
	Extended []Request `json:"extended,omitempty"`
}

// Request is an amount of one resource.
type Request struct {
	Name  corev1.ResourceName `json:"name"`
	Count int64               `json:"count"`
}

// TrimPod keeps what the exporter uses of a Pod.
func TrimPod(pod *corev1.Pod) Pod {
	trimmed := Pod{
		Name:       PodName{pod.Namespace, pod.Name},
		UID:        cmp.Or(types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey]), pod.UID),
		Phase:      cmp.Or(pod.Status.Phase, corev1.PodPending),
		Guaranteed: pod.Status.QOSClass == corev1.PodQOSGuaranteed,
		Containers: make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers)),
	}
	for i := range pod.Spec.InitContainers {
		container, role := &pod.Spec.InitContainers[i], Init
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			role = Sidecar
		}
		trimmed.Containers = append(trimmed.Containers, trimContainer(container, role))
	}
	for i := range pod.Spec.Containers {
		trimmed.Containers = append(trimmed.Containers, trimContainer(&pod.Spec.Containers[i], App))
	}
	return trimmed
}

func trimContainer(container *corev1.Container, role Role) Container {
	trimmed := Container{Name: container.Name, Role: role}
	for name, quantity := range container.Resources.Requests {
		switch {
		case name == corev1.ResourceCPU:
			trimmed.MilliCPU = quantity.MilliValue()
		case IsMemory(name):
			trimmed.MemoryBytes += quantity.Value()
		case IsExtended(name):
			trimmed.Extended = append(trimmed.Extended, Request{name, quantity.Value()})
		}
	}
	slices.SortFunc(trimmed.Extended, func(a, b Request) int { return cmp.Compare(a.Name, b.Name) })
	return trimmed
}

// IsMemory tells whether a resource is the memory manager's: memory, or hugepages of some size.
func IsMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) && !IsExtended(name)
}

// IsExtended tells whether a resource is defined outside Kubernetes.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// Finished tells whether the pod has ended for good, so that it holds nothing.
func (p *Pod) Finished() bool {
	return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed
}

// PinnedCPUs returns how many CPUs the static CPU manager gives to one of the pod's containers.
func (p *Pod) PinnedCPUs(c Container) int64 {
	if p.Guaranteed && c.MilliCPU%1000 == 0 {
		return c.MilliCPU / 1000
	}
	return 0
}

// PinnedMemory returns how many bytes the static memory manager gives to one of the pod's containers.
func (p *Pod) PinnedMemory(c Container) int64 {
	if p.Guaranteed {
		return c.MemoryBytes
	}
	return 0
}

// MayHideHoldings tells whether a plain init container of the pod can hold anything.
func (p *Pod) MayHideHoldings() bool {
	return !p.Finished() && slices.ContainsFunc(p.Containers, func(c Container) bool {
		return c.Role == Init && (p.Guaranteed || len(c.Extended) > 0)
	})
}
