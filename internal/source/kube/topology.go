package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// WatchTopology watches the metadata of one node's object. The first event is the object as it is.
func (c *Client) WatchTopology(ctx context.Context, nodeName string) (watch.Interface, error) {
	options := metav1.ListOptions{Watch: true, FieldSelector: "metadata.name=" + nodeName}
	return WithOptions(c.request(Topologies, "PartialObjectMetadata"), options).Watch(ctx)
}
