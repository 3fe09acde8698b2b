package manifest

import (
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// RuntimeClass is the part of a node.k8s.io RuntimeClass that changes a pod. The API's own type would enlarge the daemon.
type RuntimeClass struct {
	Overhead struct {
		PodFixed corev1.ResourceList `json:"podFixed"`
	} `json:"overhead"`
	Scheduling struct {
		NodeSelector map[string]string   `json:"nodeSelector"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
	} `json:"scheduling"`
}

// LacksRuntimeClass tells whether the pod names a RuntimeClass whose overhead is not known.
func (t *Template) LacksRuntimeClass() bool {
	return t.Pod.Spec.RuntimeClassName != nil && t.runtimeClass == nil && t.Pod.Spec.Overhead == nil && !t.IsFromServer
}

// ApplyRuntimeClass adds the class's overhead and scheduling rules to the pod, as the API server does.
// It returns an error for a pod that the API server would refuse.
func (t *Template) ApplyRuntimeClass(class *RuntimeClass) error {
	spec := &t.Pod.Spec
	overhead := class.Overhead.PodFixed
	if err := checkList(overhead); err != nil {
		return fmt.Errorf("the overhead of its RuntimeClass: %w", err)
	}
	if len(spec.Overhead) > 0 && !maps.EqualFunc(spec.Overhead, overhead, resource.Quantity.Equal) {
		return errors.New("the API server would refuse the pod, since its overhead is not that of its RuntimeClass")
	}
	spec.Overhead = overhead
	for key, value := range class.Scheduling.NodeSelector {
		if own, isSet := spec.NodeSelector[key]; isSet && own != value {
			return fmt.Errorf("the API server would refuse the pod, since its nodeSelector and its RuntimeClass's differ in %.100s", key)
		}
	}
	selector := map[string]string{}
	maps.Copy(selector, spec.NodeSelector)
	maps.Copy(selector, class.Scheduling.NodeSelector)
	spec.NodeSelector = selector
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	t.runtimeClass = class
	return nil
}
