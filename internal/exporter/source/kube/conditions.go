package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// rawFields is a JSON object whose values are passed on as they came, so that a newer server's fields survive.
type rawFields map[string]json.RawMessage

// SetConditions gives a pod the conditions, and writes only if that changes one.
// It gets and updates, because the roles in use allow no patch.
func (c *Client) SetConditions(ctx context.Context, pod node.PodName, wanted []corev1.PodCondition) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	path := "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name
	result := c.Get().AbsPath(path).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return fmt.Errorf("get pod %s: %w", pod, err)
	}
	stored, _ := result.Raw()
	updated, err := withConditions(stored, wanted)
	if err == nil && updated != nil {
		err = c.Put().AbsPath(path, "status").SetHeader("Content-Type", runtime.ContentTypeJSON).Body(updated).MaxRetries(0).Do(ctx).Error()
	}
	if err != nil {
		return fmt.Errorf("update the status of pod %s: %w", pod, err)
	}
	return nil
}

// withConditions returns the pod with the conditions set, or nil if it has them.
func withConditions(stored []byte, wanted []corev1.PodCondition) ([]byte, error) {
	var pod rawFields
	var typed struct {
		Status struct{ Conditions []corev1.PodCondition }
	}
	status := rawFields{}
	err := errors.Join(json.Unmarshal(stored, &pod), json.Unmarshal(stored, &typed), json.Unmarshal(pod["status"], &status))
	if err != nil {
		return nil, err
	}
	conditions, changed := typed.Status.Conditions, false
	for _, condition := range wanted {
		condition.LastTransitionTime = metav1.Now()
		i := slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
		if i < 0 {
			conditions, changed = append(conditions, condition), true
		} else if conditions[i].Status != condition.Status {
			conditions[i], changed = condition, true
		}
	}
	if !changed {
		return nil, nil
	}
	status["conditions"], err = json.Marshal(conditions)
	if err != nil {
		return nil, err
	}
	pod["status"], err = json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return json.Marshal(pod)
}
