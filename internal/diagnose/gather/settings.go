package gather

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// settingsOf returns one of our pods with only the fields that are known to hold no secret. A list of what to leave
// out would miss the next field that Kubernetes adds.
func settingsOf(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		// Annotations go, since kubectl keeps a copy of the whole manifest in one.
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels, CreationTimestamp: pod.CreationTimestamp,
		},
		Spec: corev1.PodSpec{
			NodeName: pod.Spec.NodeName, NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
			Affinity: pod.Spec.Affinity, HostNetwork: pod.Spec.HostNetwork,
			ServiceAccountName: pod.Spec.ServiceAccountName, PriorityClassName: pod.Spec.PriorityClassName,
			SecurityContext: pod.Spec.SecurityContext,
		},
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, Reason: pod.Status.Reason, Conditions: pod.Status.Conditions,
			ContainerStatuses: pod.Status.ContainerStatuses,
		},
	}
	for _, volume := range pod.Spec.Volumes {
		source := corev1.VolumeSource{HostPath: volume.HostPath, ConfigMap: volume.ConfigMap, EmptyDir: volume.EmptyDir}
		kept.Spec.Volumes = append(kept.Spec.Volumes, corev1.Volume{Name: volume.Name, VolumeSource: source})
	}
	for _, c := range pod.Spec.Containers {
		container := corev1.Container{
			Name: c.Name, Image: c.Image, Resources: c.Resources, VolumeMounts: c.VolumeMounts, SecurityContext: c.SecurityContext,
		}
		// A sidecar that was injected may have a token among its arguments.
		if isOurs(c) {
			container.Command = c.Command
			container.Args = c.Args
		}
		for _, variable := range c.Env {
			container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name})
		}
		kept.Spec.Containers = append(kept.Spec.Containers, container)
	}
	return kept
}

// isOurs includes the scheduler beside the gate.
func isOurs(c corev1.Container) bool {
	return cluster.ProgramOf(c) != "" || len(c.Command) > 0 && c.Command[0] == "kube-scheduler"
}

// configMapsOf names those that our own containers mount.
func configMapsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		mountsIt := func(c corev1.Container) bool {
			return isOurs(c) && slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
				return mount.Name == volume.Name
			})
		}
		if volume.ConfigMap != nil && slices.ContainsFunc(pod.Spec.Containers, mountsIt) {
			names = append(names, volume.ConfigMap.Name)
		}
	}
	return names
}
