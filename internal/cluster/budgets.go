package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budget is a trimmed PodDisruptionBudget.
type Budget struct {
	Namespace          string
	Selector           labels.Selector
	DisruptionsAllowed int
}

// Budgets returns those of all namespaces. Only a preemption needs them, so the cache does not keep them.
func (c *Client) Budgets(ctx context.Context) ([]Budget, error) {
	list, err := Get[struct {
		Items []struct {
			Metadata struct{ Namespace string }
			Spec     struct{ Selector *metav1.LabelSelector }
			Status   struct{ DisruptionsAllowed int }
		}
	}](ctx, c, "/apis/policy/v1/poddisruptionbudgets", map[string]string{"resourceVersion": "0"})
	if err != nil {
		return nil, fmt.Errorf("list poddisruptionbudgets: %w", err)
	}
	var budgets []Budget
	for _, item := range list.Items {
		// A selector that is not valid matches no pod, to the scheduler too.
		if selector, err := metav1.LabelSelectorAsSelector(item.Spec.Selector); err == nil {
			budgets = append(budgets, Budget{item.Metadata.Namespace, selector, item.Status.DisruptionsAllowed})
		}
	}
	return budgets, nil
}

// VolumeAffinities returns the node affinity of each volume that a waiting pod's claims are bound to.
// A claim that is not bound yet restricts nothing.
func (c *Client) VolumeAffinities(ctx context.Context, pod *Pod) (affinities []*corev1.NodeSelector, err error) {
	for _, name := range pod.Claims {
		path := "/api/v1/namespaces/" + pod.Name.Namespace + "/persistentvolumeclaims/" + name
		claim, err := Get[corev1.PersistentVolumeClaim](ctx, c, path, nil)
		if err != nil {
			return nil, fmt.Errorf("get the claim %s: %w", name, err)
		}
		if claim.Spec.VolumeName == "" {
			continue
		}
		volume, err := Get[corev1.PersistentVolume](ctx, c, "/api/v1/persistentvolumes/"+claim.Spec.VolumeName, nil)
		if err != nil {
			return nil, fmt.Errorf("get the volume of the claim %s: %w", name, err)
		}
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			affinities = append(affinities, affinity.Required)
		}
	}
	return affinities, nil
}
