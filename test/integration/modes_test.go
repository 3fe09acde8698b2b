package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestOneshotPublishesAndExits(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	pod := n.runApp("app")
	if _, status := runToExit(t, n.flags("--oneshot")); status != 0 {
		t.Errorf("exit status %d", status)
	}
	n.awaitTruth(pod)
}

func TestOneshotTellsOfAFailure(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*node){
		"kubelet":    func(n *node) { n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.InternalError}) },
		"API server": func(n *node) { n.proxy.SetFault(faultproxy.InternalError) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{})
			breakIt(n)
			if _, status := runToExit(t, n.flags("--oneshot")); status != 1 {
				t.Errorf("exit status %d, want 1", status)
			}
		})
	}
}

func TestNoPublishPrintsTheObjectAndWritesNothing(t *testing.T) {
	t.Parallel()
	for name, withAPI := range map[string]bool{"with an API server": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{})
			pod := n.runApp("app")
			flags := slices.DeleteFunc(n.flags("--no-publish", "--oneshot"), func(flag string) bool {
				return !withAPI && strings.HasPrefix(flag, "--kubeconfig=")
			})
			d, status := runToExit(t, flags)
			printed := nrtwatch.Version{NodeResourceTopology: &v1alpha2.NodeResourceTopology{}}
			must(t, yaml.UnmarshalStrict([]byte(d.Stdout.String()), printed.NodeResourceTopology))
			if status != 0 || printed.Name != n.Name || !printed.Offers(n.Kubelet.Available()) || !printed.Hashes(pod) {
				t.Errorf("exit status %d, after printing:\n%s", status, &d.Stdout)
			}
			if writes := n.writes(); writes > 0 {
				t.Errorf("%d writes", writes)
			}
		})
	}
}

func TestNoPublishNeedsNoNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	if d, status := runToExit(t, n.flags("--no-publish", "--oneshot", "--hostname=absent")); status != 0 || len(d.Stdout.Lines("name: absent")) != 1 {
		t.Errorf("exit status %d, after printing:\n%s", status, &d.Stdout)
	}
}

func TestKubeletDirectoryIsAllThatANodeNeeds(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	startDaemon(t, []string{"--kubeconfig", n.kubeconfig, "-sysfs", n.Kubelet.Sysfs, "--kubelet-dir", n.Kubelet.Dir}, "NODE_NAME="+n.Name)
	n.awaitAttribute(policyAttribute, "single-numa-node")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	d, status := runToExit(t, []string{"--version"})
	if status != 0 || len(d.Stdout.Lines(`^resource-topology-exporter v\d+\.\d+\.\d+\S*$`)) != 1 {
		t.Errorf("exit status %d, after printing %q", status, &d.Stdout)
	}
}

func TestBadValueIsRefusedNamingTheValidOnes(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	for flag, valid := range map[string]string{
		"topology-manager-scope":  "container",
		"topology-manager-policy": "single-numa-node",
		"pods-fingerprint-method": "with-exclusive-resources",
		"scheduler-informer-mode": "Dedicated",
		"metrics-mode":            "httptls",
	} {
		if d, status := runToExit(t, n.flags("--"+flag+"=banana")); status == 0 || len(d.Log.Lines("banana.*"+valid)) == 0 {
			t.Errorf("--%s=banana: exit status %d, after:\n%s", flag, status, &d.Log)
		}
	}
}

// configRoot writes the daemon's file and the extra file, and returns the positional argument.
func configRoot(t *testing.T, daemonFile, extraFile string) string {
	t.Helper()
	root := t.TempDir()
	writeFile(t, filepath.Join(root, "daemon", "config.yaml"), daemonFile)
	writeFile(t, filepath.Join(root, "extra", "config.yaml"), extraFile)
	return root
}

func TestDumpConfigShowsFlagsOverFilesOverTheEnvironment(t *testing.T) {
	t.Parallel()
	root := configRoot(t, "topologyExporter: {sleepInterval: 7s, metricsPort: 1111, sleepIntervall: 9s}\nresourceMonitor: {sysfsRoot: /from-file}", "")
	writeFile(t, filepath.Join(root, "daemon", "config.yaml.d", "10-later.yaml"), "topologyExporter: {sleepInterval: 8s}")
	d, status := runToExit(t, []string{"--dump-config=.andexit", "--sysfs=/from-flag", root}, "METRICS_PORT=2222", "NODE_NAME=from-env")
	if status != 0 {
		t.Errorf("exit status %d", status)
	}
	for _, want := range []string{"sleepInterval: 8000000000 # 8s", "metricsPort: 1111", "sysfsRoot: /from-flag", "hostname: from-env"} {
		if len(d.Stdout.Lines(want)) != 1 {
			t.Errorf("the dump lacks %q:\n%s", want, &d.Stdout)
		}
	}
	d.expectLoggedOnce(`config.yaml.*sleepIntervall.*sleepInterval\b`)
}
