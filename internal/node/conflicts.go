package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HasAntiAffinity tells whether a pod requires to stay apart from some others.
func HasAntiAffinity(spec *corev1.PodSpec) bool {
	if spec.Affinity == nil || spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return len(spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

// HasHostPort tells whether a pod takes a port of its node. On the host's network, every container port is one.
func HasHostPort(spec *corev1.PodSpec) bool {
	isOfHost := func(port corev1.ContainerPort) bool { return port.HostPort != 0 || spec.HostNetwork }
	hasOne := func(c corev1.Container) bool { return slices.ContainsFunc(c.Ports, isOfHost) }
	return slices.ContainsFunc(spec.InitContainers, hasOne) || slices.ContainsFunc(spec.Containers, hasOne)
}
