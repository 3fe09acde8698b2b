package manifest

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// ApplyLimitRanges gives the pod's containers the defaults of their namespace, as the API server's LimitRanger does.
// It returns an error for a pod that the API server would refuse.
func (t *Template) ApplyLimitRanges(ranges []corev1.LimitRange) error {
	for _, c := range containersOf(&t.Pod.Spec) {
		given := c.Resources.DeepCopy()
		for _, limitRange := range ranges {
			defaults := defaultsOf(limitRange)
			limitsDiffer := addDefaults(&c.Resources.Limits, given.Limits, defaults.Limits)
			requestsDiffer := addDefaults(&c.Resources.Requests, given.Requests, defaults.Requests)
			if limitsDiffer || requestsDiffer {
				t.AddDoubt("which of the namespace's LimitRanges the API server applies first, since their defaults differ")
			}
		}
	}
	for _, limitRange := range ranges {
		if err := checkBounds(&t.Pod.Spec, limitRange); err != nil {
			return fmt.Errorf("the API server would refuse the pod for the LimitRange %.100s: %w", limitRange.Name, err)
		}
	}
	if err := complete(t.Pod); err != nil {
		return fmt.Errorf("with the defaults of its LimitRange, %w", err)
	}
	return nil
}

// defaultsOf fills in what the API server does when it stores a LimitRange: the maximum stands in for a missing default
// limit, and the default limit, or else the minimum, for a missing default request.
func defaultsOf(limitRange corev1.LimitRange) corev1.ResourceRequirements {
	defaults := corev1.ResourceRequirements{Limits: corev1.ResourceList{}, Requests: corev1.ResourceList{}}
	for _, item := range limitRange.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, list := range []corev1.ResourceList{item.Max, item.Default} {
			maps.Copy(defaults.Limits, list)
		}
		for _, list := range []corev1.ResourceList{item.Min, item.Max, item.Default, item.DefaultRequest} {
			maps.Copy(defaults.Requests, list)
		}
	}
	return defaults
}

// addDefaults sets the amounts that the manifest has not given. It tells whether an earlier LimitRange set another.
func addDefaults(list *corev1.ResourceList, given, defaults corev1.ResourceList) (differ bool) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	for name, amount := range defaults {
		_, isGiven := given[name]
		earlier, isSet := (*list)[name]
		if !isSet {
			(*list)[name] = amount
		} else if !isGiven && !earlier.Equal(amount) {
			differ = true
		}
	}
	return differ
}

func checkBounds(spec *corev1.PodSpec, limitRange corev1.LimitRange) error {
	for _, item := range limitRange.Spec.Limits {
		if item.Type == corev1.LimitTypePod {
			if err := checkItem(totalOf(spec), item); err != nil {
				return fmt.Errorf("the pod as a whole %w", err)
			}
		}
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, c := range containersOf(spec) {
			if err := checkItem(c.Resources, item); err != nil {
				return fmt.Errorf("container %.100s %w", c.Name, err)
			}
		}
	}
	return nil
}

func checkItem(r corev1.ResourceRequirements, item corev1.LimitRangeItem) error {
	for _, name := range slices.Sorted(maps.Keys(item.Min)) {
		if request, least := r.Requests[name], item.Min[name]; request.Cmp(least) < 0 {
			return fmt.Errorf("needs a request of at least %s %s", &least, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.Max)) {
		most, request := item.Max[name], r.Requests[name]
		if limit, hasLimit := r.Limits[name]; !hasLimit || limit.Cmp(most) > 0 || request.Cmp(most) > 0 {
			return fmt.Errorf("needs a limit of at most %s %s", &most, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		ratio, request, limit := item.MaxLimitRequestRatio[name], r.Requests[name], r.Limits[name]
		if limit.IsZero() || request.IsZero() ||
			limit.AsApproximateFloat64()/request.AsApproximateFloat64() > ratio.AsApproximateFloat64() {
			return fmt.Errorf("needs a limit of %s that is at most %s times its request", name, &ratio)
		}
	}
	return nil
}

// totalOf returns the requests and the limits of a pod as a whole.
func totalOf(spec *corev1.PodSpec) corev1.ResourceRequirements {
	// Limits add up over init containers, sidecars and app containers just as requests do.
	byLimits := spec.DeepCopy()
	for _, c := range containersOf(byLimits) {
		c.Resources.Requests = c.Resources.Limits
	}
	total := corev1.ResourceRequirements{Requests: requestsOfContainers(spec), Limits: requestsOfContainers(byLimits)}
	if own := spec.Resources; own != nil {
		maps.Copy(total.Requests, own.Requests)
		maps.Copy(total.Limits, own.Limits)
	}
	return total
}

// requestsOfContainers returns the most that the containers request at once.
func requestsOfContainers(spec *corev1.PodSpec) corev1.ResourceList {
	pod := node.TrimPod(&corev1.Pod{Spec: *spec})
	list := corev1.ResourceList{}
	for _, request := range pod.Peak(node.Container.Requests) {
		list[request.Name] = request.Quantity()
	}
	return list
}
