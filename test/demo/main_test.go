package main

import (
	"os"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
)

// The demo fails unless each of its steps is published with the kubelet's true numbers.
func TestEverySceneIsPublishedAndNoFileIsLeft(t *testing.T) {
	binary, err := exporterproc.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	plugin, err := exporterproc.BuildPlugin(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	gate, err := exporterproc.BuildGate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	scratch, err := os.MkdirTemp("", "demo-") // Shorter than t.TempDir, for the socket's sake.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	t.Setenv("TMPDIR", scratch)

	if err := (&demo{binary: binary, plugin: plugin, gate: gate}).run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}
