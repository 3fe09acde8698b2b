package fingerprint

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func TestWhichPodsEachSchedulerHashes(t *testing.T) {
	const running, guaranteed, burstable = corev1.PodRunning, corev1.PodQOSGuaranteed, corev1.PodQOSBurstable
	rules := []Rule{{Exclusive, Dedicated, V035}, {Exclusive, Dedicated, Master}, {Exclusive, Shared, V035}, {All, Dedicated, V035}}
	for name, c := range map[string]struct {
		phase    corev1.PodPhase
		qos      corev1.PodQOSClass
		role     node.Role
		resource corev1.ResourceName
		quantity string
		// hashed has a letter for each rule.
		hashed string
	}{
		"whole CPUs":           {running, guaranteed, node.App, "cpu", "2", "yyyy"},
		"half a CPU":           {running, guaranteed, node.App, "cpu", "500m", "---y"},
		"memory":               {running, guaranteed, node.App, "memory", "1Gi", "yyyy"},
		"hugepages":            {running, guaranteed, node.App, "hugepages-2Mi", "2Mi", "yyyy"},
		"Burstable":            {running, burstable, node.App, "cpu", "2", "---y"},
		"Pending":              {corev1.PodPending, guaranteed, node.App, "cpu", "2", "----"},
		"Succeeded":            {corev1.PodSucceeded, guaranteed, node.App, "cpu", "2", "yy-y"},
		"Failed":               {corev1.PodFailed, guaranteed, node.App, "cpu", "2", "yy-y"},
		"device":               {running, burstable, node.App, "example.com/nic", "1", "yyyy"},
		"device in no zone":    {running, burstable, node.App, "example.com/x", "1", "y-yy"},
		"none of a device":     {running, burstable, node.App, "example.com/x", "0", "y-yy"},
		"an init's device":     {running, burstable, node.Init, "example.com/nic", "1", "y-yy"},
		"a sidecar's device":   {running, burstable, node.Sidecar, "example.com/nic", "1", "yyyy"},
		"Kubernetes' own name": {running, burstable, node.App, "x.kubernetes.io/y", "1", "---y"},
	} {
		container := corev1.Container{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{c.resource: resource.MustParse(c.quantity)}},
		}
		if c.role == node.Sidecar {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		object := corev1.Pod{
			Status: corev1.PodStatus{Phase: c.phase, QOSClass: c.qos}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
		}
		if c.role != node.App {
			object.Spec = corev1.PodSpec{InitContainers: []corev1.Container{container}, Containers: []corev1.Container{{}}}
		}
		pod := node.TrimPod(&object)
		for i, rule := range rules {
			omission := rule.Omits(&pod, func(name corev1.ResourceName) bool { return name == "example.com/nic" })
			if (omission == Hashed) != (c.hashed[i] == 'y') {
				t.Errorf("%s under %v: omission %q", name, rule, omission)
			}
		}
	}
}

func TestRejectedPodWhoseClassWasErasedIsHashedByItsSpec(t *testing.T) {
	limits := corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("1Gi")}
	for want, resources := range map[Omission]corev1.ResourceRequirements{
		Hashed:       {Requests: limits, Limits: limits},
		NotExclusive: {Requests: limits},
	} {
		pod := node.TrimPod(&corev1.Pod{
			Spec:   corev1.PodSpec{Containers: []corev1.Container{{Resources: resources}}},
			Status: corev1.PodStatus{Phase: corev1.PodFailed, Reason: "TopologyAffinityError"},
		})
		if got := (Rule{Exclusive, Dedicated, V035}).Omits(&pod, nil); got != want {
			t.Errorf("%v: omission %q, want %q", resources, got, want)
		}
	}
}
