package cluster

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// EachEvent visits the events that match a field selector, in one namespace or in all.
func (c *Client) EachEvent(ctx context.Context, namespace, fieldSelector string, visit func(corev1.Event)) error {
	absPath := "/api/v1/events"
	if namespace != "" {
		absPath = path.Join("/api/v1/namespaces", namespace, "events")
	}
	query := map[string]string{"limit": "500", "fieldSelector": fieldSelector}
	for {
		page, err := Get[corev1.EventList](ctx, c, absPath, query)
		if err != nil {
			return err
		}
		for _, event := range page.Items {
			visit(event)
		}
		if page.Continue == "" {
			return nil
		}
		query["continue"] = page.Continue
	}
}

// RecallRejections gives pods the reason that their status has lost. A restarted kubelet that rejects a running pod
// erases that reason once the containers have stopped, and may even call the pod Succeeded. Only its event keeps it.
func (c *Client) RecallRejections(ctx context.Context, pods ...*corev1.Pod) error {
	unexplained := map[types.UID]*corev1.Pod{}
	namespaces := sets.New[string]()
	for _, pod := range pods {
		hasEnded := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		if hasEnded && pod.Status.Reason == "" {
			unexplained[pod.UID] = pod
			namespaces.Insert(pod.Namespace)
		}
	}
	recall := func(event corev1.Event) {
		if pod := unexplained[event.InvolvedObject.UID]; pod != nil && node.IsRejection(event.Reason) {
			pod.Status.Phase = corev1.PodFailed
			pod.Status.Reason = event.Reason
		}
	}
	for namespace := range namespaces {
		err := c.EachEvent(ctx, namespace, "involvedObject.kind=Pod,type=Warning", recall)
		// Whoever may not read events still gets the answers for all other pods.
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}
