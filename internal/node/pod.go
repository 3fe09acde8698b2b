package node

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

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

// Pod is the part of a Pod object that bears on resources. It holds no environment, arguments or volumes.
type Pod struct {
	Name PodName `json:"name"`
	// UID is the pod's key in the kubelet's state files. For a static pod that is not the UID of its mirror.
	UID        types.UID       `json:"uid"`
	Phase      corev1.PodPhase `json:"phase"`
	Guaranteed bool            `json:"guaranteed,omitempty"`
	Containers []Container     `json:"containers"`
	// HasStartTime tells that status.startTime is set, which the kubelet does only after the admission.
	HasStartTime bool `json:"hasStartTime,omitempty"`
	// BoundAt is when the pod was bound to the node, to the second.
	BoundAt time.Time `json:"boundAt,omitzero"`
	// PodLevel holds the requests of spec.resources. By default the kubelet pins no CPU or memory for such a pod.
	PodLevel []Request `json:"podLevel,omitempty"`
	// Overhead is what the pod's RuntimeClass adds to its requests.
	Overhead []Request `json:"overhead,omitempty"`
	// ServedByDRA names the extended resources that a ResourceClaim serves. List shows no device for them.
	ServedByDRA []corev1.ResourceName `json:"servedByDRA,omitempty"`
	// OS is spec.os.name, if that is set.
	OS corev1.OSName `json:"-"`
	// RejectedFor is the reason of a pod that the kubelet did not admit.
	RejectedFor string `json:"-"`
	// RequiresAlignment tells that RequireAlignmentAnnotation is true. InvalidAlignment is its value if that is no boolean.
	RequiresAlignment bool   `json:"-"`
	InvalidAlignment  string `json:"-"`
	// Metadata has what the exporter needs to annotate the pod.
	Metadata Metadata `json:"-"`
}

// The annotations that the KAI Scheduler reads.
const (
	// PlacementAnnotation tells what a pod holds on each zone.
	PlacementAnnotation = "kai.scheduler/numa-placement-observed"
	// MemoryGroupsAnnotation tells which sets of zones a pod's memory ties together.
	MemoryGroupsAnnotation = "kai.scheduler/numa-memory-groups-observed"
)

// Metadata is the part of a Pod's metadata that the exporter keeps.
type Metadata struct {
	// UID is the object's own, for a mirror pod too.
	UID types.UID
	// ResourceVersion is that of the last update which changed one of the fields that Pod keeps.
	ResourceVersion string
	Annotations
}

// Annotations has the values of the two annotations. An empty value stands for an absent key.
type Annotations struct {
	Placement    string
	MemoryGroups string
}

// Role tells when a container runs.
type Role string

// The roles. The kubelet lists what App and Sidecar containers hold, but not Init.
const (
	App     Role = "app"
	Sidecar Role = "sidecar"
	Init    Role = "init"
)

// Container is what one container requests.
type Container struct {
	Name     string `json:"name"`
	Role     Role   `json:"role"`
	MilliCPU int64  `json:"milliCPU,omitempty"`
	// MemoryBytes includes hugepages.
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// StorageBytes is ephemeral storage.
	StorageBytes int64 `json:"storageBytes,omitempty"`
	// HugePages and Extended are in order of name.
	HugePages []Request `json:"hugePages,omitempty"`
	Extended  []Request `json:"extended,omitempty"`
	// Other has the names under kubernetes.io/, which some schedulers put into a Node's allocatable. They are not extended
	// resources, so no plugin serves them, and a Node that lacks one has none of it.
	Other []Request `json:"other,omitempty"`
	// HasFractionalMemory tells that the request is no whole number of bytes, as 1.2Gi is not. MemoryBytes is rounded up.
	HasFractionalMemory bool `json:"hasFractionalMemory,omitempty"`
	// IsStopped tells that an app container or a sidecar with devices does not run, as between two crashes.
	// A restarted kubelet then checks its devices.
	IsStopped bool `json:"isStopped,omitempty"`
	// Charged has the amounts that the kubelet counts in place of the requests while a resize is pending.
	Charged []Request `json:"charged,omitempty"`
}

// TrimPod returns the part of a Pod that bears on resources.
func TrimPod(pod *corev1.Pod) Pod {
	trimmed := Pod{
		Name:         PodName{Shared(pod.Namespace), pod.Name},
		UID:          cmp.Or(types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey]), pod.UID),
		Phase:        Shared(cmp.Or(pod.Status.Phase, corev1.PodPending)),
		Guaranteed:   QOSClass(pod) == corev1.PodQOSGuaranteed,
		Containers:   make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers)),
		HasStartTime: pod.Status.StartTime != nil,
		BoundAt:      boundAt(pod),
		RejectedFor:  RejectedFor(&pod.Status),
		Metadata: Metadata{
			pod.UID, pod.ResourceVersion, Annotations{pod.Annotations[PlacementAnnotation], pod.Annotations[MemoryGroupsAnnotation]},
		},
		Overhead: RequestsOf(pod.Spec.Overhead),
	}
	trimmed.RequiresAlignment, trimmed.InvalidAlignment = readRequiredAlignment(pod.Annotations)
	if pod.Spec.OS != nil {
		trimmed.OS = Shared(pod.Spec.OS.Name)
	}
	if pod.Spec.Resources != nil {
		trimmed.PodLevel = RequestsOf(pod.Spec.Resources.Requests)
	}
	if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
		for _, mapping := range claim.RequestMappings {
			trimmed.ServedByDRA = append(trimmed.ServedByDRA, corev1.ResourceName(mapping.ResourceName))
		}
	}
	for i := range pod.Spec.InitContainers {
		container, role := &pod.Spec.InitContainers[i], Init
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			role = Sidecar
		}
		trimmed.Containers = append(trimmed.Containers, trimContainer(container, role, pod.Status.InitContainerStatuses))
	}
	for i := range pod.Spec.Containers {
		trimmed.Containers = append(trimmed.Containers, trimContainer(&pod.Spec.Containers[i], App, pod.Status.ContainerStatuses))
	}
	return trimmed
}

// Shared interns a text that many pods or nodes have in common. That saves memory in the gate, which holds a whole
// cluster.
func Shared[T ~string](text T) T { return unique.Make(text).Value() }

// boundAt returns when the pod was scheduled. It falls back on the creation, since a pod that names its own node has no
// PodScheduled condition at first.
func boundAt(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.UTC()
		}
	}
	return pod.CreationTimestamp.UTC()
}

func trimContainer(container *corev1.Container, role Role, statuses []corev1.ContainerStatus) Container {
	trimmed := Container{Name: Shared(container.Name), Role: role}
	for _, request := range RequestsOf(container.Resources.Requests) {
		switch {
		case request.Name == corev1.ResourceCPU:
			trimmed.MilliCPU = request.Count
		case request.Name == corev1.ResourceMemory:
			trimmed.MemoryBytes += request.Count
			trimmed.HasFractionalMemory = container.Resources.Requests.Memory().CmpInt64(request.Count) != 0
		case request.Name == corev1.ResourceEphemeralStorage:
			trimmed.StorageBytes = request.Count
		case IsMemory(request.Name):
			trimmed.MemoryBytes += request.Count
			trimmed.HugePages = append(trimmed.HugePages, request)
		case IsExtended(request.Name):
			trimmed.Extended = append(trimmed.Extended, request)
		default:
			trimmed.Other = append(trimmed.Other, request)
		}
	}
	for i := range statuses {
		if statuses[i].Name == container.Name && role != Init {
			trimmed.Charged = chargesOf(&statuses[i], trimmed.Requests())
			trimmed.IsStopped = trimmed.RequestsDevices() && statuses[i].State.Running == nil
		}
	}
	return trimmed
}

// chargesOf returns what the kubelet counts for a container that is being resized: the larger of what it has allocated
// and what is in force. It leaves out amounts that equal the request. Only kubelets that can resize a pod report the
// two.
func chargesOf(status *corev1.ContainerStatus, requests []Request) (charged []Request) {
	allocated := RequestsOf(status.AllocatedResources)
	var actual []Request
	if status.Resources != nil {
		actual = RequestsOf(status.Resources.Requests)
	}
	for _, name := range QOSResources {
		if count := max(AmountOf(allocated, name), AmountOf(actual, name)); count > 0 && count != AmountOf(requests, name) {
			charged = append(charged, Request{name, count})
		}
	}
	return charged
}

// Finished tells whether the pod has ended for good, so that it holds nothing.
func (p *Pod) Finished() bool {
	return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed
}

// MayHold tells whether the kubelet could give the pod exclusive CPUs, pinned memory or devices.
func (p *Pod) MayHold() bool {
	return !p.Finished() && (p.Guaranteed || slices.ContainsFunc(p.Containers, Container.RequestsDevices))
}

// HasRole tells whether some container has a role.
func (p *Pod) HasRole(role Role) bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Role == role })
}

// IsInit tells whether the container of a name is a plain init container.
func (p *Pod) IsInit(container string) bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Name == container && c.Role == Init })
}

// HasStarted tells whether the Pod's status shows that its admission is over.
func (p *Pod) HasStarted() bool {
	return p.HasStartTime || p.Phase != corev1.PodPending
}

// RequestsDevices tells whether the container asks for more than zero of some extended resource.
func (c Container) RequestsDevices() bool {
	return slices.ContainsFunc(c.Extended, func(request Request) bool { return request.Count > 0 })
}
