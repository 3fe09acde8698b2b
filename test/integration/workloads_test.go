package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// replicated writes a Deployment web of pods with two CPUs. spec has more keys of its spec.
func replicated(t *testing.T, namespace, spec string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "web.yaml"), fmt.Sprintf(`
kind: Deployment
metadata: {name: web, namespace: %s}
spec: {%s, template: {spec: {containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}}}`, namespace, spec))
}

// The zones have three and four CPUs.
func TestFitCountsReplicasAndTheirSurge(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	ask := func(spec string, flags ...string) string {
		return n.command(0, "fit", append(flags, "-f", replicated(t, n.Name, spec))...)
	}
	expectText(t, ask("replicas: 30"), "Replicas: 3 of 30 fit", "what runs out first is cpu: one more would get TopologyAffinityError")
	expectText(t, ask("replicas: 30", "--replicas=4"), "3 of 4 fit")
	expectText(t, ask("replicas: 3"), "3 of 3 fit", "room for 0 of its surge of 1 pod", "would never finish")
	expectText(t, ask("replicas: 2, strategy: {rollingUpdate: {maxSurge: 2}}"), "room for 1 of its surge of 2 pods. Set maxSurge: 1.")
	for _, spec := range []string{"replicas: 2", "replicas: 3, strategy: {type: Recreate}",
		"replicas: 3, strategy: {rollingUpdate: {maxSurge: 0}}"} {
		if answer := ask(spec); strings.Contains(answer, "surge") || strings.Contains(answer, "runs out") {
			t.Errorf("with %s:\n%s", spec, answer)
		}
	}

	n.runApp("web-7d9f8c6b5-x2x9k")
	n.runApp("other")
	var result fit.Result
	must(t, json.Unmarshal([]byte(ask("replicas: 5", "-o", "json")), &result))
	if r := result.Replicas; r.Wanted != 5 || r.Fit != 2 || r.Running != 1 {
		t.Errorf("beside one replica and another pod: %+v", r)
	}
	n.command(2, "fit", "--replicas=0", "-f", replicated(t, n.Name, "replicas: 1"))
}

func TestFitAnswersForEachTemplateAcrossTheCluster(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	roomy := publishedNode(t, own, simkubelet.Config{}, func(*node) {})
	publishedNode(t, own, simkubelet.Config{}, (*node).fragment)
	// Neither a node without an object nor a tainted one counts.
	publishedNode(t, own, simkubelet.Config{}, nil)
	newNode(t, setup{plane: own})
	expectText(t, nrt(t, own, 0, "fit", "-f", replicated(t, "default", "replicas: 30")),
		"Replicas: 4 of 30 fit", "On 2 nodes, what runs out first is cpu")

	job := writeFile(t, roomy.Dir+"/job.yaml", `
kind: PyTorchJob
metadata: {name: train}
spec:
  pytorchReplicaSpecs:
    Master: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: app, resources: {limits: {cpu: 5, memory: 1Gi}}}]}}}`)
	const sum = "Of the 2 templates of pytorchjob/train, these are not known to fit: train-worker."
	expectText(t, nrt(t, own, 1, "fit", "-f", job), "Pod train-master fits on some node", "0 of 2 fit", sum)
	expectText(t, roomy.command(1, "fit", "-f", job), "Pod train-master fits on node", "Pod train-worker does not fit", sum)
	var result struct{ Templates []fit.Result }
	must(t, json.Unmarshal([]byte(roomy.command(1, "fit", "-f", job, "-o", "json")), &result))
	if len(result.Templates) != 2 || !result.Templates[0].Fits || result.Templates[1].Fits {
		t.Errorf("%+v", result)
	}
}

func TestPreflightAndDoctorNameWhatAWaitingChangeKills(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{TopologyPolicy: simkubelet.Restricted}, func(n *node) {
		n.run(simkubelet.GuaranteedPod("split", "5", "9Gi"))
		n.run(simkubelet.NewPod("shared", simkubelet.NewContainer("app", nil)))
	})
	file := filepath.Join(n.Dir, "snapshot.json")
	ask := func(wantStatus int, flags ...string) string {
		n.command(0, "inspect", "--save", file)
		return nrt(t, own, wantStatus, append(flags, "preflight", "--from", file)...)
	}
	expectText(t, ask(0), "a restart would kill no pod", "It would change no policy")
	expectText(t, ask(1, "--topology-manager-policy=single-numa-node"), "puts 1 pod at risk",
		n.Name+"/split would be killed TopologyAffinityError")
	ask(2, "--topology-manager-scope=node")

	must(t, n.Kubelet.Configure(simkubelet.Config{}))
	var result preflight.Result
	must(t, json.Unmarshal([]byte(ask(1, "-ojson")), &result))
	if got := result.Nodes[0]; result.Safe || got.SpellChanges() != "topologyManagerPolicy from restricted to single-numa-node" ||
		len(got.Casualties) != 1 || got.Unjudged != nil {
		t.Errorf("%+v, with the notes %q", got.Result, got.Notes)
	}
	ask(0, "--topology-manager-policy=best-effort")
	n.expectFinding(nodecheck.Fail, "kubelet config", "topologyManagerPolicy from restricted to single-numa-node; a restart would kill "+
		n.Name+"/split")

	must(t, n.Kubelet.Configure(simkubelet.Config{TopologyPolicy: "best-effort"}))
	expectText(t, n.command(0, "doctor"), "topologyManagerPolicy from restricted to best-effort", "a restart would kill no pod")

	clean, err := os.ReadFile(n.Kubelet.ConfigFile)
	must(t, err)
	for _, edit := range [][3]string{
		{"topologyManagerScope: container", "topologyManagerScope: Pod", `must be spelled "pod"`},
		{`reservedSystemCPUs: "0"`, "reservedSystemCPUs: 0-1", "gives containers the CPUs 1, which would be reserved"},
	} {
		writeFile(t, n.Kubelet.ConfigFile, strings.Replace(string(clean), edit[0], edit[1], 1))
		expectText(t, ask(1), "the kubelet would not start", edit[2])
		n.expectFinding(nodecheck.Fail, "kubelet config", edit[2])
	}

	writeFile(t, n.Kubelet.ConfigFile, string(clean))
	picky := simkubelet.NewPod("picky", simkubelet.NewContainer("app", nil))
	picky.Spec.NodeSelector = map[string]string{"pool": "removed"}
	n.run(picky)
	expectText(t, ask(1), n.Name+"/picky would be killed NodeAffinity")

	expectText(t, nrt(t, own, 2, "preflight", "-l", "pool=none"), "no Node matches the selector pool=none")
	expectText(t, nrt(t, own, 2, "preflight", "-l", "!pool"), "Node "+n.Name+": no answer")
	// No exporter's pod is there to be asked.
	expectText(t, nrt(t, own, 2, "preflight"), "Node "+n.Name+": no answer: no exporter is running", "1 node could not be judged")
}

func TestPluginCompletesNamesForKubectl(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, (*node).fragment)
	completer := filepath.Join(t.TempDir(), "kubectl_complete-nrt")
	must(t, os.Symlink(plugin, completer))
	for line, want := range map[string]string{
		"pref":                       "preflight",
		"inspect ":                   n.Name,
		"preflight " + n.Name + " ":  ":4",
		"why -n " + n.Name + " s":    "second",
		"fit --repl":                 "--replicas",
		"why --server=127.0.0.1:0 a": ":4",
	} {
		complete := exec.CommandContext(bounded(t), completer, strings.Split(line, " ")...)
		complete.Env = []string{"KUBECONFIG=" + own.Kubeconfig, "GORACE=atexit_sleep_ms=0"}
		output, err := complete.Output()
		must(t, err)
		if strings.Fields(string(output))[0] != want {
			t.Errorf("%q is completed by %q, want %s", line, output, want)
		}
	}
}
