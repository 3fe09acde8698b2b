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
	for _, c := range containersOf(spec) {
		if c.Name == "" || names[c.Name] {
			return fmt.Errorf("each container needs a name of its own, and one has %.100q", c.Name)
		}
		names[c.Name] = true
		if err := completeContainer(c); err != nil {
			return fmt.Errorf("container %.100s: %w", c.Name, err)
		}
	}
	if spec.OS != nil && spec.OS.Name != corev1.Linux && spec.OS.Name != corev1.Windows {
		return fmt.Errorf("os.name is %.40q: expected linux or windows", spec.OS.Name)
	}
	if err := checkList(spec.Overhead); err != nil {
		return fmt.Errorf("overhead: %w", err)
	}
	if own := spec.Resources; own != nil && len(own.Limits)+len(own.Requests) > 0 {
		requestWhatContainersDo(pod)
		if err := completeResources(own); err != nil {
			return fmt.Errorf("the pod's own resources: %w", err)
		}
		if err := checkPodLevel(spec); err != nil {
			return err
		}
	}
	pod.Status.QOSClass = node.QOSClassOfSpec(spec)
	return nil
}

// checkPodLevel refuses pod-level requests that the containers exceed. They would hide the containers' from the Node's allocatable.
func checkPodLevel(spec *corev1.PodSpec) error {
	totals := requestsOfContainers(spec)
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
		own, total := spec.Resources.Requests[name], totals[name]
		if !slices.Contains(node.QOSResources, name) && !isHugePages(name) {
			return fmt.Errorf("the pod's own resources can have only cpu, memory and hugepages, and have %.100s", name)
		}
		if node.AmountOf(node.RequestsOf(totals), name) > node.AmountOf(node.RequestsOf(spec.Resources.Requests), name) {
			return fmt.Errorf("the pod's own request of %s, %s, is below that of its containers, %s", name, &own, &total)
		}
	}
	return nil
}

// containersOf returns the init containers and then the others, so that they can be changed.
func containersOf(spec *corev1.PodSpec) (containers []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

func completeContainer(c *corev1.Container) error {
	policies := []corev1.ContainerRestartPolicy{"Always", "OnFailure", "Never"}
	if c.RestartPolicy != nil && !slices.Contains(policies, *c.RestartPolicy) {
		return fmt.Errorf("the restartPolicy %.100q is not Always, OnFailure or Never", *c.RestartPolicy)
	}
	return completeResources(&c.Resources)
}

// requestWhatContainersDo fills the pod-level requests that are missing with the containers' total, where there is one.
func requestWhatContainersDo(pod *corev1.Pod) {
	requests := requestsOfContainers(&pod.Spec)
	maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !slices.Contains(node.QOSResources, name)
	})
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
		case !isResourceName(name):
			return fmt.Errorf("%.100q is not a resource: expected cpu, memory, ephemeral-storage, a size such as hugepages-2Mi, "+
				"or a name such as example.com/gpu", name)
		case !(size >= 0 && size <= maxQuantity):
			return fmt.Errorf("the amount of %.100s is negative, or above the limit of %g", name, maxQuantity)
		case isHugePages(name) && quantity.Value()%pageSize(name) != 0:
			return fmt.Errorf("the amount of %.100s, %s, is not a whole number of pages", name, &quantity)
		case node.IsExtended(name) && quantity.MilliValue()%1000 != 0:
			return fmt.Errorf("the amount of %.100s is not a whole number", name)
		}
	}
	return nil
}

func isResourceName(name corev1.ResourceName) bool {
	return slices.Contains(node.QOSResources, name) || name == corev1.ResourceEphemeralStorage || isHugePages(name) ||
		strings.Contains(string(name), "/")
}

func isHugePages(name corev1.ResourceName) bool { return pageSize(name) > 0 }

// pageSize returns the bytes of one page of a resource such as hugepages-2Mi, and 0 for any other name.
func pageSize(name corev1.ResourceName) int64 {
	text, hasPrefix := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	size, err := resource.ParseQuantity(text)
	if !hasPrefix || err != nil || !(size.AsApproximateFloat64() <= maxQuantity) {
		return 0
	}
	return max(0, size.Value())
}
