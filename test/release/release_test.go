//go:build e2e

// Package release tests what `make image` and `make dist` hand out. Run it with `make test-release`.
package release

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	checkout = "../.."
	exporter = "resource-topology-exporter"
	version  = "v9.8.7"
	// patience covers a build with a cold cache.
	patience = 10 * time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestArchive(t *testing.T) {
	dist := t.TempDir()
	run(t, checkout, "make", "dist", "DIST="+dist, "VERSION="+version, "PLUGIN_PLATFORMS=")
	if checked := run(t, dist, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 2 {
		t.Errorf("want two archives, got:\n%s", checked)
	}
	run(t, dist, "tar", "-xzf", exporter+"_"+version+"_linux_"+runtime.GOARCH+".tar.gz")
	if got, want := run(t, dist, "./"+exporter, "--version"), exporter+" "+version; got != want {
		t.Errorf("--version prints %q, want %q", got, want)
	}
	licenses, err := os.ReadFile(filepath.Join(dist, "LICENSES"))
	if err != nil || !strings.Contains(string(licenses), "google.golang.org/grpc") {
		t.Errorf("the archive lacks its dependencies' licences: %v", err)
	}
	expectMainJob(t, dist)
}

// This installs what is committed, not the working tree.
func TestInstallFromClone(t *testing.T) {
	origin, err := filepath.Abs(checkout)
	must(t, err)
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "file://"+origin, ".")
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "-trimpath", "-tags", "grpcnotrace", "./cmd/...")
	must(t, os.RemoveAll(clone))
	expectMainJob(t, bin)
}

// expectMainJob has the exporter in dir publish a node, and the plugin there show it.
func expectMainJob(t *testing.T, dir string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cluster, err := controlplane.Start(ctx, controlplane.Options{})
	must(t, err)
	defer func() { must(t, cluster.Stop()) }()
	node, err := simnode.New(ctx, cluster.Client, "worker", simkubelet.Options{})
	must(t, err)
	defer func() { must(t, node.Close()) }()
	must(t, node.Run(ctx, simkubelet.GuaranteedPod("database", "2", "1Gi")))

	run(t, dir, "./"+exporter, append(node.ExporterFlags(cluster.Kubeconfig), "--oneshot")...)
	object, err := cluster.Topologies().Get(ctx, node.Name, metav1.GetOptions{})
	must(t, err)
	var freeCPUs int64
	for _, zone := range object.Zones {
		for _, resource := range zone.Resources {
			if resource.Name == "cpu" {
				freeCPUs += resource.Available.Value()
			}
		}
	}
	if freeCPUs != 5 {
		t.Errorf("%d CPUs are free, want 5 of the 7", freeCPUs)
	}
	if view := run(t, dir, "./kubectl-nrt", "--kubeconfig", cluster.Kubeconfig); !strings.Contains(view, node.Name) {
		t.Errorf("the plugin does not show the node:\n%s", view)
	}
}
