//go:build e2e

// Package release tests what `make image` and `make dist` hand out. Run it with `make test-release`.
package release

import (
	"context"
	"debug/buildinfo"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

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

// Windows stands for the workstations, since it lacks the most. Each further one would cost a build from scratch.
func TestDist(t *testing.T) {
	const image = "registry.example.com:5000/team/exporter:" + version
	dist := t.TempDir()
	run(t, checkout, "make", "dist", "DIST="+dist, "VERSION="+version, "IMAGE="+image, "PLUGIN_PLATFORMS=windows_amd64")
	files, err := os.ReadDir(dist)
	must(t, err)
	if checked := run(t, dist, "sha256sum", "--check", "SHA256SUMS"); len(files) != 9 || strings.Count(checked, ": OK") != 8 {
		t.Errorf("want eight files and their checksums, got %v:\n%s", files, checked)
	}

	t.Run("the programs", func(t *testing.T) {
		bin := unpack(t, filepath.Join(dist, exporter+"_"+version+"_linux_"+runtime.GOARCH+".tar.gz"))
		expectVersion(t, bin, version)
		expectText(t, run(t, bin, "cat", "LICENSES"), "google.golang.org/grpc")
		expectMainJob(t, bin)
	})
	t.Run("the chart names the image", func(t *testing.T) {
		chart := exporter + "-" + strings.TrimPrefix(version, "v") + ".tgz"
		expectText(t, run(t, dist, "helm", "show", "chart", chart), "appVersion: "+version)
		expectText(t, run(t, dist, "helm", "template", chart), `image: "`+image+`"`)
		expectText(t, run(t, dist, "tar", "-xOf", "image.tar", "index.json"), image)
	})
	t.Run("the krew manifest names each plugin", func(t *testing.T) { testKrewManifest(t, dist) })
}

func testKrewManifest(t *testing.T, dist string) {
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []struct {
				Selector         metav1.LabelSelector
				URI, SHA256, Bin string
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(run(t, dist, "cat", "nrt.yaml")), &manifest))
	if manifest.Spec.Version != version || len(manifest.Spec.Platforms) != 3 {
		t.Fatalf("%+v", manifest)
	}
	for _, platform := range manifest.Spec.Platforms {
		archive := path.Base(platform.URI)
		expectText(t, run(t, dist, "sha256sum", archive), platform.SHA256+"  ")
		info, err := buildinfo.ReadFile(filepath.Join(unpack(t, filepath.Join(dist, archive)), platform.Bin))
		must(t, err)
		expectText(t, info.String(), "cmd/kubectl-nrt", "GOOS="+platform.Selector.MatchLabels["os"], "GOARCH="+platform.Selector.MatchLabels["arch"])
	}
}

// This installs what is committed, not the working tree, from a copy without git.
func TestInstallFromSource(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "source.tar.gz")
	run(t, checkout, "git", "archive", "--output", archive, "HEAD")
	source, bin := unpack(t, archive), t.TempDir()
	run(t, source, "env", "GOBIN="+bin, "go", "install", "-trimpath", "-tags", "grpcnotrace", "./cmd/...")
	var chart struct{ AppVersion string }
	must(t, yaml.Unmarshal([]byte(run(t, source, "cat", "deploy/chart/Chart.yaml")), &chart))
	must(t, os.RemoveAll(source))
	expectVersion(t, bin, chart.AppVersion)
	expectMainJob(t, bin)
}

func unpack(t *testing.T, archive string) string {
	dir := t.TempDir()
	run(t, dir, "tar", "-xzf", archive)
	return dir
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func expectVersion(t *testing.T, dir, version string) {
	t.Helper()
	for _, program := range []string{exporter, "kubectl-nrt"} {
		if got, want := run(t, dir, "./"+program, "--version"), program+" "+version; got != want {
			t.Errorf("--version prints %q, want %q", got, want)
		}
	}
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
