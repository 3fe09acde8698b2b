package controlplane_test

import (
	"context"
	"os"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func TestServesTheCRDUnderRBACAndLeavesNothing(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = plane.Stop() }) // For an early failure. The test checks its own call.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	config, err := plane.ConfigFor("stranger")
	if err != nil {
		t.Fatal(err)
	}
	stranger, err := controlplane.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stranger.Topologies().List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user with no role listed the objects: %v", err)
	}
	if _, err := plane.Topologies().List(ctx, metav1.ListOptions{}); err != nil {
		t.Errorf("the administrator cannot list the objects: %v", err)
	}

	if err := plane.CreateNamespace(ctx, "brief"); err != nil {
		t.Fatal(err)
	}
	if err := plane.DeleteNamespace(ctx, "brief"); err != nil {
		t.Fatal(err)
	}
	if _, err := plane.Namespaces().Get(ctx, "brief", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the namespace outlived its deletion: %v", err)
	}

	if err := plane.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := plane.Nodes().List(ctx, metav1.ListOptions{}); err == nil {
		t.Error("the API server answers after Stop")
	}
	if _, err := os.Stat(plane.Dir); !os.IsNotExist(err) {
		t.Errorf("the directory outlived Stop: %v", err)
	}
}
