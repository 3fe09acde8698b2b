package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// QOSResources are the resources that decide a pod's QoS class.
var QOSResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// QOSClass returns the class in a pod's status, or else the one that its spec gives, as the scheduler does.
// Older kubelets, such as 1.30, erase the class from the status when they reject a pod.
func QOSClass(pod *corev1.Pod) corev1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	return QOSClassOfSpec(&pod.Spec)
}

// QOSClassOfSpec needs a spec that has its default requests.
func QOSClassOfSpec(spec *corev1.PodSpec) corev1.PodQOSClass {
	var all []corev1.ResourceRequirements
	if own := spec.Resources; own != nil && len(own.Limits)+len(own.Requests) > 0 {
		all = append(all, *own)
	} else {
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			all = append(all, container.Resources)
		}
	}
	hasAny, isGuaranteed := false, true
	for _, r := range all {
		for _, name := range QOSResources {
			request, limit := r.Requests[name], r.Limits[name]
			hasAny = hasAny || !request.IsZero() || !limit.IsZero()
			isGuaranteed = isGuaranteed && !limit.IsZero() && request.Equal(limit)
		}
	}
	switch {
	case !hasAny:
		return corev1.PodQOSBestEffort
	case isGuaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
