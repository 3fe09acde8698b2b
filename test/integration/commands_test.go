package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// command runs a subcommand with the node's settings, and returns its stdout.
func (n *node) command(wantStatus int, name string, flags ...string) string {
	n.t.Helper()
	run, status := runToExit(n.t, append([]string{name}, n.flags(flags...)...))
	if status != wantStatus {
		n.t.Fatalf("%s: exit status %d, want %d\n%s", name, status, wantStatus, &run.Stdout)
	}
	return run.Stdout.String()
}

func expectText(t *testing.T, output string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func TestInspectExplainsWhatTheDaemonPublishes(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	must(t, n.Kubelet.RegisterPlugin("example.com/x", []simkubelet.Device{{ID: "x0"}}))
	pod := simkubelet.GuaranteedPod("app", "1", "1Gi")
	pod.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("setup", simkubelet.Limits{"cpu": "3", "memory": "1Gi"})}
	pod.Spec.Containers[0].Env, pod.Spec.Containers[0].Args = []corev1.EnvVar{{Name: "KEY", Value: "hunter2"}}, []string{"hunter2"}
	n.run(simkubelet.BurstablePod("web"))
	published := n.awaitTruth(n.run(pod))

	file := filepath.Join(n.Dir, "snapshot.json")
	live := n.command(0, "inspect", "--save", file)
	expectText(t, live, "node-0 cpu ████████████████████ 0 3 4", "/app setup 1-3 - - hidden", "/app Running yes",
		"/web Running no: it requests nothing exclusive", "example.com/x: its plugin reports no NUMA topology")
	if strings.Contains(live, "\x1b") {
		t.Error("colour in a pipe")
	}

	var object v1alpha2.NodeResourceTopology
	must(t, yaml.Unmarshal([]byte(n.command(0, "inspect", "-o", "yaml")), &object))
	if !(nrtupdater.Content{Zones: published.Zones, Attributes: published.Attributes, NodeUID: published.OwnerReferences[0].UID}).Matches(&object) {
		t.Errorf("inspect would publish %+v", object)
	}

	saved, err := os.ReadFile(file)
	must(t, err)
	if elsewhere, _ := runToExit(t, []string{"inspect", "--from", file}); elsewhere.Stdout.String() != live || strings.Contains(string(saved), "hunter2") {
		t.Errorf("the snapshot shows\n%s\nand holds\n%s", &elsewhere.Stdout, saved)
	}
}

func TestInspectWorksWithoutAnAPIServer(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.runApp("app")
	expectText(t, n.command(0, "inspect", "--kubeconfig="), "/app app 1-2 1Gi on node-0", "from the kubelet's list", "Missing from this view - Pod objects")
}

// expectFinding runs doctor, and looks for a finding with a remedy.
func (n *node) expectFinding(want nodecheck.Status, check nodecheck.Check, detail string, flags ...string) {
	n.t.Helper()
	status := 0
	if want == nodecheck.Fail {
		status = 1
	}
	var diagnosis nodecheck.Diagnosis
	must(n.t, json.Unmarshal([]byte(n.command(status, "doctor", append(flags, "-o", "json")...)), &diagnosis))
	if !slices.ContainsFunc(diagnosis.Findings, func(f nodecheck.Result) bool {
		return f.Status == want && f.Check == check && strings.Contains(f.Detail, detail) && f.Remedy != ""
	}) {
		n.t.Errorf("no %s of %q with %q in %+v", want, check, detail, diagnosis.Findings)
	}
}

func TestDoctorPassesAHealthyNodeAndCatchesWrongSettings(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	n.awaitTruth(n.runApp("app"))
	expectText(t, n.command(0, "doctor"), "ok stored object equals a fresh reading", "warn kubelet config", "0 failures, 1 warning")

	n.expectFinding(nodecheck.Fail, "kubelet config", "this is a kubeconfig", "--kubelet-config-file="+n.kubeconfig)
	n.expectFinding(nodecheck.Fail, "socket", "no such file", "--podresources-socket="+n.Dir+"/absent.sock")
	n.expectFinding(nodecheck.Fail, "sysfs", "cpu/online", "--sysfs="+n.Dir)
	n.expectFinding(nodecheck.Fail, "Node", "no Node named elsewhere", "--hostname=elsewhere")
	n.expectFinding(nodecheck.Fail, "API server", "no API server", "--kubeconfig=")
	n.expectFinding(nodecheck.Warn, "notification file", "no such file", "--notify-file="+n.Dir+"/absent")
	n.expectFinding(nodecheck.Warn, "state files", "not counted", "--kubelet-dir="+n.Dir+"/absent")

	d.stop()
	n.run(simkubelet.GuaranteedPod("unseen", "1", "1Gi"))
	n.expectFinding(nodecheck.Fail, "stored object", "available cpu of node-0 is stored as 1, and is 0")
}

func TestDoctorCatchesTheKubeletsSettingsAndANarrowRole(t *testing.T) {
	t.Parallel()
	config := simkubelet.Config{TopologyPolicy: simkubelet.Restricted, CPUManagerOff: true, MemoryManagerOff: true}
	n := newNode(t, setup{Options: simkubelet.Options{Config: config}, role: role.Operator()})
	expectText(t, n.command(1, "doctor"), "ok topology policy restricted", "fail CPU manager off", "fail memory manager off",
		"fail permission may not list and watch pods", "warn permission may not watch noderesourcetopologies", "ok permission may list and watch nodes")
}

func TestDoctorCatchesASecondExporter(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.edit(`{"metadata":{"annotations":{"` + nrtupdater.AnnotationReadAt + `":null}}}`)
	n.expectFinding(nodecheck.Fail, "other exporters", "wrote the object")

	for name, program := range map[string]string{"ours": "/bin/resource-topology-exporter", "theirs": "nfd-topology-updater"} {
		pod := simkubelet.BurstablePod(name)
		pod.Spec.Containers[0].Command = []string{program}
		n.run(pod)
	}
	n.expectFinding(nodecheck.Fail, "other exporters", "more than one exporter")
}

func TestNodesShowsAndFollowsTheCluster(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n, bare := newNode(t, setup{plane: own}), newNode(t, setup{plane: own})
	d := n.start()
	app := n.runApp("app")
	n.awaitTruth(app)
	// More than one page of another exporter's objects, which come before ours by name.
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range 500 {
		creating.Go(func() error {
			object := &v1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("a%03d", i)}, Zones: v1alpha2.ZoneList{}}
			_, err := own.Topologies().Create(t.Context(), object, metav1.CreateOptions{})
			return err
		})
	}
	must(t, creating.Wait())

	table, _ := runToExit(t, []string{"nodes"}, "KUBECONFIG="+own.Kubeconfig)
	expectText(t, table.Stdout.String(), n.Name+" single-numa-node container ok 4 CPUs, 8Gi node-0 1/3 7Gi/8Gi", bare.Name+" (no object)",
		"2 nodes: 1 with no object, 0 with other findings; 500 objects with no Node")

	watcher := startDaemon(t, []string{"nodes", "--watch", "-o", "json", "--kubeconfig", own.Kubeconfig})
	awaitLine := func(what string, accept func(nodes.Node) bool) {
		t.Helper()
		eventually(t, what, func() bool {
			var last nodes.Node
			lines := watcher.Stdout.Lines(`^{"name":"` + n.Name + `"`)
			return len(lines) > 0 && json.Unmarshal([]byte(lines[len(lines)-1]), &last) == nil && accept(last)
		})
	}
	awaitLine("the first list", func(node nodes.Node) bool { return node.Fingerprint.Match == cluster.Matches })
	d.stop()
	n.runApp("unseen")
	awaitLine("a stale fingerprint", func(node nodes.Node) bool { return node.Fingerprint.Match == cluster.Differs })
	n.start()
	awaitLine("fresh numbers", func(node nodes.Node) bool {
		return node.Fingerprint.Match == cluster.Matches && node.LargestPod.CPUs == 2
	})
}

func TestCommandsNameAMissingCRD(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := newNode(t, setup{plane: own})
	must(t, own.DeleteCRD(bounded(t)))
	t.Cleanup(func() { must(t, own.InstallCRD(bounded(t))) })
	n.expectFinding(nodecheck.Fail, "CRD", "not installed")
	run, status := runToExit(t, []string{"nodes", "--kubeconfig", own.Kubeconfig})
	if expectText(t, run.Log.String(), "is not installed"); status != 1 {
		t.Errorf("exit status %d", status)
	}
}
