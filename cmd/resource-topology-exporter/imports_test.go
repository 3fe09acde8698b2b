package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const module = "github.com/resourcetopologyexporter/resource-topology-exporter/"

func importsOf(t *testing.T, pattern string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-tags", "grpcnotrace", "-deps", pattern).Output()
	testfiles.Must(t, err)
	return strings.Fields(string(out))
}

// The daemon runs on every node, and its imports are most of its memory.
func TestDaemonImportsNothingHeavy(t *testing.T) {
	heavy := []string{
		"testing", "html/template", module + "test/", module + "hack/", "k8s.io/api/apps/", "k8s.io/api/resource/", "k8s.io/component-helpers",
		"k8s.io/client-go/kubernetes", "k8s.io/client-go/dynamic", "k8s.io/client-go/discovery",
		"sigs.k8s.io/controller-runtime", "github.com/google/go-containerregistry",
	}
	for _, imported := range importsOf(t, ".") {
		for _, prefix := range heavy {
			if strings.HasPrefix(imported, prefix) {
				t.Errorf("the daemon imports %s", imported)
			}
		}
	}
}

func TestPublicPackagesStandAlone(t *testing.T) {
	for _, public := range []string{"pkg/podres", "pkg/notification", "pkg/nrtupdater"} {
		for _, imported := range importsOf(t, module+public) {
			if strings.HasPrefix(imported, module) && imported != module+public {
				t.Errorf("%s imports %s", public, imported)
			}
		}
	}
}
