package cluster

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Bind posts a pod's Binding. With a UID, it fails for a namesake.
func (c *Client) Bind(ctx context.Context, name node.PodName, uid types.UID, nodeName string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: uid},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	return c.Core.Post().Namespace(name.Namespace).Resource("pods").Name(name.Name).SubResource("binding").Body(binding).Do(ctx).Error()
}

// Annotate sets one annotation of a pod. It goes through the status, which every scheduler may patch and which
// cannot change the spec.
func (c *Client) Annotate(ctx context.Context, pod node.PodName, key, value string) error {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {Annotations: map[string]string{key: value}}})
	if err != nil {
		return err
	}
	return c.Core.Patch(types.MergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").Body(patch).Do(ctx).Error()
}
