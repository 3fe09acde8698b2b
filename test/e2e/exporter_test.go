//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	// product names the binary, the release, and its DaemonSet.
	product    = "resource-topology-exporter"
	namespace  = product
	daemonSet  = "ds/" + product
	notifyFile = "/run/rte/notify"
	// topologyAware is the name of the scheduler in deploy/scheduler.
	topologyAware = "topology-aware"
	// healthy is how doctor ends when all is well.
	healthy = "0 failures, 0 warnings"
)

// installChart installs as docs/install.md says, and uninstalls likewise when the test ends.
func installChart(t *testing.T, values ...string) {
	t.Helper()
	args := []string{"install", product, "deploy/chart"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	deploy(t, func() { helm(t, args...) }, func() { helm(t, "uninstall", product) })
}

// installManifest applies a DaemonSet that is not ours, with our image in it.
func installManifest(t *testing.T, file string) {
	t.Helper()
	nameImage(t, ownImage, "localhost/"+product+":dev")
	files := []string{"--namespace", namespace, "-f", "test/e2e/testdata/narrow-role.yaml", "-f", "test/e2e/testdata/" + file}
	kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", "deploy/chart/crds")
	deploy(t, func() { kubectl(t, append([]string{"apply"}, files...)...) }, func() { kubectl(t, append([]string{"delete"}, files...)...) })
}

// deploy returns when the exporter's pod is Ready.
func deploy(t *testing.T, install, uninstall func()) {
	t.Helper()
	kubectl(t, "apply", "-f", "deploy/manifests/namespace.yaml")
	install()
	t.Cleanup(func() {
		// These fail only if the pod never ran, which the test has reported.
		log, _ := try(t, "kubectl", "logs", "--namespace", namespace, daemonSet)
		save(t, "exporter.log", log)
		if t.Failed() {
			pods, _ := try(t, "kubectl", "describe", "pods", "--all-namespaces")
			t.Logf("The exporter's log:\n%s\nPods:\n%s", log, pods)
		}
		uninstall()
		kubectl(t, "wait", "--namespace", namespace, "--for=delete", "pod", "-l", "name=resource-topology", "--timeout", patience.String())
		kubectl(t, "delete", "noderesourcetopologies", "--all")
	})
	awaitRollout(t)
}

func awaitRollout(t *testing.T) {
	t.Helper()
	kubectl(t, "rollout", "status", "--namespace", namespace, daemonSet)
}

func execArgs(command ...string) []string {
	return append([]string{"exec", "--namespace", namespace, daemonSet, "--container", "exporter", "--"}, command...)
}

func execInExporter(t *testing.T, command ...string) string {
	t.Helper()
	return kubectl(t, execArgs(command...)...)
}

func exporterLog(t *testing.T) string {
	t.Helper()
	return kubectl(t, "logs", "--namespace", namespace, daemonSet, "--container", "exporter")
}

// exporterRoot is the exporter's file system, as a path in the guest.
const exporterRoot = "/proc/$(pidof " + product + ")/root"

// save keeps a text beside the node's logs, and returns its path.
func save(t *testing.T, name, text string) string {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	path := tool("e2e/logs/" + test + "-" + name)
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func readAt(t *testing.T, object *topology) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, object.Annotations["resource-topology-exporter/read-at"])
	must(t, err)
	return at
}

// acknowledged runs touch, and returns the reactive write that answers it.
func acknowledged(t *testing.T, touch func()) *topology {
	t.Helper()
	versions := followTopology(t)
	versions.next()
	touch()
	return versions.until("the touch's acknowledgement", func(object *topology) bool {
		return object.Annotations[nrtupdater.AnnotationRTEUpdate] == nrtupdater.RTEUpdateReactive
	})
}

func touchByExec(t *testing.T, file string) *topology {
	t.Helper()
	return acknowledged(t, func() { execInExporter(t, "/bin/touch", file) })
}

func expectKubeletPolicy(t *testing.T) *topology {
	t.Helper()
	object := awaitTruth(t)
	expectAttributes(t, object, map[string]string{"topologyManagerPolicy": "single-numa-node", "topologyManagerScope": "container"})
	return object
}
