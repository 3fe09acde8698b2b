package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// deployment writes a manifest that has limits and no requests.
func deployment(t *testing.T, cpus string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "web.yaml"), fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
        - {name: app, image: app, resources: {limits: {cpu: %q, memory: 1Gi}}}
`, cpus))
}

// fragment leaves one CPU in zone 0 and two in zone 1.
func (n *node) fragment() {
	n.t.Helper()
	must(n.t, n.SetAllocatable(bounded(n.t), simkubelet.Limits{"cpu": "7", "memory": "16Gi", "pods": "110"}))
	n.runApp("first")
	n.runApp("second")
}

func TestFitAnswersLiveAndFromASnapshot(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.fragment()
	expectText(t, n.command(0, "fit", "-f", deployment(t, "2")), "Pod web fits on node "+n.Name+", in zone node-1", "app 6-7 on node-1")
	live := n.command(1, "fit", "-f", deployment(t, "3"))
	expectText(t, live, "TopologyAffinityError", "node-0 cpu 3 1 2", "node-1 cpu 3 2 1", "cpu 2 instead of 3", "End 1 pod: "+n.Name+"/")
	n.command(2, "fit", "-f", filepath.Join(n.Dir, "absent.yaml"))

	file := filepath.Join(n.Dir, "snapshot.json")
	n.command(0, "inspect", "--save", file)
	if offline, status := runToExit(t, []string{"fit", "--from", file, "-f", deployment(t, "3")}); status != 1 ||
		offline.Stdout.String() != live {
		t.Errorf("exit status %d, and the snapshot says\n%s", status, &offline.Stdout)
	}

	n.run(simkubelet.NewPod("shared", simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "1500m"})))
	var result fit.Result
	must(t, json.Unmarshal([]byte(n.command(1, "fit", "-o", "json", "-f", deployment(t, "2"))), &result))
	if result.Reasons() != "OutOfcpu" || result.Remedy.LargestRequests[0].To.Value() != 1 {
		t.Errorf("beside a pod on shared CPUs: %+v", result)
	}
}

func TestFitSaysWhatASnapshotOfFormat1CannotTell(t *testing.T) {
	t.Parallel()
	run, status := runToExit(t, []string{"fit", "--from", "../../internal/exporter/snapshot/testdata/v1.json", "-f", deployment(t, "1")})
	if expectText(t, run.Stdout.String(), "memory 990Mi instead of 1Gi", "The snapshot is of format 1",
		"The Node's allocatable is not known"); status != 1 {
		t.Errorf("exit status %d: %s", status, &run.Log)
	}
}
