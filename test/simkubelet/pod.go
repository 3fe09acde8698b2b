package simkubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Limits maps resource names to quantities as a manifest spells them.
type Limits map[corev1.ResourceName]string

// NewContainer returns a container whose requests equal its limits.
func NewContainer(name string, limits Limits) corev1.Container {
	list := corev1.ResourceList{}
	for resourceName, quantity := range limits {
		list[resourceName] = resource.MustParse(quantity)
	}
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Limits: list, Requests: list.DeepCopy()}}
}

// NewPod returns a pod in the default namespace, with a UID.
func NewPod(name string, containers ...corev1.Container) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: uuid.NewUUID()},
		Spec:       corev1.PodSpec{Containers: containers},
	}
}

// GuaranteedPod returns a pod with one container, app.
func GuaranteedPod(name, cpu, memory string) *corev1.Pod {
	return NewPod(name, NewContainer("app", Limits{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}))
}

// BurstablePod returns a pod that holds nothing exclusively.
func BurstablePod(name string) *corev1.Pod {
	return NewPod(name, NewContainer("app", Limits{corev1.ResourceCPU: "100m"}))
}

func isGuaranteed(pod *corev1.Pod) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit, found := container.Resources.Limits[name]
			if !found || !limit.Equal(container.Resources.Requests[name]) {
				return false
			}
		}
	}
	return true
}
