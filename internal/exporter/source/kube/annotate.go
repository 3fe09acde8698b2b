package kube

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Annotate sets both of a pod's annotations in one patch, and removes an empty one. It returns the pod's new resourceVersion.
// The patch names the UID, which cannot change, so it fails on a later pod of the same name.
func (c *Client) Annotate(ctx context.Context, pod node.PodName, uid types.UID, values node.Annotations) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = uid
	patch.Metadata.Annotations = map[string]*string{
		node.PlacementAnnotation:    nullIfEmpty(values.Placement),
		node.MemoryGroupsAnnotation: nullIfEmpty(values.MemoryGroups),
	}
	body, err := json.Marshal(patch)
	var patched metav1.PartialObjectMetadata
	if err == nil {
		err = c.Patch(types.MergePatchType).AbsPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name).
			SetHeader("Accept", runtime.ContentTypeProtobuf+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1").
			Body(body).MaxRetries(0).Do(ctx).Into(&patched)
	}
	if err != nil {
		return "", fmt.Errorf("patch pod %s: %w", pod, err)
	}
	return patched.ResourceVersion, nil
}

func nullIfEmpty(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
