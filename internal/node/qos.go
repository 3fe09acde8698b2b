package node

import (
	"fmt"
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

// QOSClassOfSpec computes the class as the API server does. The spec must have its default requests.
func QOSClassOfSpec(spec *corev1.PodSpec) corev1.PodQOSClass {
	if WhyNotGuaranteed(spec) == "" {
		return corev1.PodQOSGuaranteed
	}
	for _, r := range qosParts(spec) {
		for _, name := range QOSResources {
			if request, limit := r.Resources.Requests[name], r.Resources.Limits[name]; !request.IsZero() || !limit.IsZero() {
				return corev1.PodQOSBurstable
			}
		}
	}
	return corev1.PodQOSBestEffort
}

// qosParts returns what decides the class: the containers or, if there are pod-level resources, one unnamed container
// with those.
func qosParts(spec *corev1.PodSpec) []corev1.Container {
	if own := spec.Resources; own != nil && len(own.Limits)+len(own.Requests) > 0 {
		return []corev1.Container{{Resources: *own}}
	}
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// WhyNotGuaranteed names the first thing in a spec, with its default requests, that keeps the pod from being Guaranteed.
// It returns "" for a Guaranteed pod.
func WhyNotGuaranteed(spec *corev1.PodSpec) string {
	parts := qosParts(spec)
	if len(parts) == 0 {
		return "it has no containers"
	}
	for _, part := range parts {
		subject := "container " + part.Name
		if part.Name == "" {
			subject = "the pod"
		}
		for _, name := range QOSResources {
			switch request, limit := part.Resources.Requests[name], part.Resources.Limits[name]; {
			case limit.IsZero():
				return fmt.Sprintf("%s has no %s limit", subject, name)
			case !request.Equal(limit):
				return fmt.Sprintf("%s requests %s %s, below its limit of %s", subject, name, &request, &limit)
			}
		}
	}
	return ""
}
