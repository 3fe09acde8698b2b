package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

const (
	crdName   = "noderesourcetopologies.topology.node.k8s.io"
	apiModule = "github.com/k8stopologyawareschedwg/noderesourcetopology-api"
)

// InstallCRD installs the API module's NodeResourceTopology CRD and waits until it is served.
func (c *Client) InstallCRD(ctx context.Context) error {
	dir, err := repo.ModuleDir(ctx, apiModule)
	if err != nil {
		return err
	}
	manifest, err := os.ReadFile(filepath.Join(dir, "manifests", "crd.yaml"))
	if err != nil {
		return err
	}
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return fmt.Errorf("parse the CRD: %w", err)
	}
	if _, err := c.crds().Create(ctx, &crd, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create the CRD: %w", err)
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		_, err := c.Topologies().List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil, nil
	})
}

// DeleteCRD removes the CRD with its objects and waits until it is gone.
func (c *Client) DeleteCRD(ctx context.Context) error {
	if err := c.crds().Delete(ctx, crdName, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("delete the CRD: %w", err)
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		_, err := c.crds().Get(ctx, crdName, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
}

func (c *Client) crds() dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
}
