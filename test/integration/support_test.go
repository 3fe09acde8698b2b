package integration

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

// patience bounds every wait. It is generous, for a loaded machine; `make bench-recovery` measures the real times.
const patience = 60 * time.Second

// bounded returns the context of one wait. It also works during cleanup.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a state that has no event to watch.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextCancel(bounded(t), 10*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// writeFile replaces a file in one step, and makes its directory.
func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	staged := filepath.Join(filepath.Dir(path), ".staged")
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(staged, []byte(content), 0o600))
	must(t, os.Rename(staged, path))
	return path
}

// ownPlane is for a test that changes or depends on the whole cluster.
func ownPlane(t *testing.T) *controlplane.ControlPlane {
	t.Helper()
	own, err := controlplane.Start(t.Context(), controlplane.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, own.Stop()) })
	return own
}
