package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// The limits are far above any real pod.
const (
	maxContainers = 256
	maxResources  = 64
	maxQuantity   = 1e15
)

// complete gives a pod its default requests and its QoS class. It refuses the resources that the API server would.
func complete(pod *corev1.Pod) error {
	spec := &pod.Spec
	if len(spec.Containers) == 0 {
		return errors.New("it has no containers")
	}
	if len(spec.InitContainers)+len(spec.Containers) > maxContainers {
		return fmt.Errorf("it has more than the limit of %d containers", maxContainers)
	}
	names := map[string]bool{}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			if c.Name == "" || names[c.Name] {
				return fmt.Errorf("each container needs a name of its own, and one has %.100q", c.Name)
			}
			if err := completeResources(&c.Resources); err != nil {
				return fmt.Errorf("container %.100s: %w", c.Name, err)
			}
			if policy := c.RestartPolicy; policy != nil && !slices.Contains([]corev1.ContainerRestartPolicy{"Always", "OnFailure", "Never"}, *policy) {
				return fmt.Errorf("container %.100s: the restartPolicy %.100q is not Always, OnFailure or Never", c.Name, *policy)
			}
			names[c.Name] = true
		}
	}
	if err := checkList(spec.Overhead); err != nil {
		return fmt.Errorf("overhead: %w", err)
	}
	if own := spec.Resources; own != nil && len(own.Limits)+len(own.Requests) > 0 {
		requestWhatContainersDo(pod)
		if err := completeResources(own); err != nil {
			return fmt.Errorf("the pod's own resources: %w", err)
		}
	}
	pod.Status.QOSClass = node.QOSClassOfSpec(spec)
	return nil
}

// requestWhatContainersDo fills the pod-level requests that are missing with the containers' total, where there is one.
func requestWhatContainersDo(pod *corev1.Pod) {
	containers := node.Pod{Containers: node.TrimPod(pod).Containers}
	requests := corev1.ResourceList{}
	for _, name := range node.QOSResources {
		if total := node.AmountOf(containers.Requests(), name); total > 0 {
			requests[name] = node.Request{Name: name, Count: total}.Quantity()
		}
	}
	maps.Copy(requests, pod.Spec.Resources.Requests)
	pod.Spec.Resources.Requests = requests
}

// completeResources makes each limit without a request a request too.
func completeResources(r *corev1.ResourceRequirements) error {
	if err := errors.Join(checkList(r.Limits), checkList(r.Requests)); err != nil {
		return err
	}
	requests := corev1.ResourceList{}
	maps.Copy(requests, r.Limits)
	maps.Copy(requests, r.Requests)
	r.Requests = requests
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request := requests[name]
		switch limit, hasLimit := r.Limits[name]; {
		case (node.IsExtended(name) || isHugePages(name)) && (!hasLimit || !request.Equal(limit)):
			return fmt.Errorf("%s needs a limit that equals its request", name)
		case hasLimit && request.Cmp(limit) > 0:
			return fmt.Errorf("the request of %s, %s, is above its limit, %s", name, &request, &limit)
		}
	}
	return nil
}

func checkList(list corev1.ResourceList) error {
	if len(list) > maxResources {
		return fmt.Errorf("it has more than the limit of %d resources", maxResources)
	}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		switch size := quantity.AsApproximateFloat64(); {
		case !slices.Contains(node.QOSResources, name) && name != corev1.ResourceEphemeralStorage && !isHugePages(name) && !strings.Contains(string(name), "/"):
			return fmt.Errorf("%.100q is not a resource: expected cpu, memory, ephemeral-storage, a size such as hugepages-2Mi, or a name such as example.com/gpu", name)
		case !(size >= 0 && size <= maxQuantity):
			return fmt.Errorf("the amount of %.100s is negative, or above the limit of %g", name, maxQuantity)
		case node.IsExtended(name) && quantity.MilliValue()%1000 != 0:
			return fmt.Errorf("the amount of %.100s is not a whole number", name)
		}
	}
	return nil
}

func isHugePages(name corev1.ResourceName) bool {
	size, hasPrefix := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	_, err := resource.ParseQuantity(size)
	return hasPrefix && err == nil
}
