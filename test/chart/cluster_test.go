//go:build e2e

package chart

import (
	"context"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func startCluster(t *testing.T) *controlplane.ControlPlane {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{WithoutCRD: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// useCluster points helm and kubectl at a cluster, and keeps their caches out of the user's home.
func useCluster(t *testing.T, cluster *controlplane.ControlPlane) {
	t.Setenv("KUBECONFIG", cluster.Kubeconfig)
	t.Setenv("HOME", t.TempDir())
}

// awaitAnswer repeats a request until its answer contains want. The API server takes a moment to load a new policy,
// webhook or role.
func awaitAnswer(t *testing.T, want string, request func() string) {
	t.Helper()
	var answer string
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		answer = request()
		return strings.Contains(answer, want), nil
	})
	if err != nil {
		t.Fatalf("got %q, want %q: %v", answer, want, err)
	}
}
