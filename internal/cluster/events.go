package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// EachEvent visits the events that match a field selector, in one namespace or in all.
func (c *Client) EachEvent(ctx context.Context, namespace, fieldSelector string, visit func(corev1.Event)) error {
	request := func() *rest.Request { return c.Core.Get().Namespace(namespace).Resource("events") }
	_, err := listPages(ctx, request, metav1.ListOptions{FieldSelector: fieldSelector}, func(event *corev1.Event) { visit(*event) })
	return err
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
