package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// BenchmarkFit times the whole fit command on a snapshot, for a pod that is larger than a zone.
func BenchmarkFit(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	manifest := filepath.Join(b.TempDir(), "pod.json")
	r.must(os.WriteFile(manifest, []byte(`{"kind": "Pod", "spec": {"containers": [
		{"name": "app", "resources": {"limits": {"cpu": 100, "memory": "8Gi", "example.com/nic": 2}}}]}}`), 0o600))
	for _, machine := range []struct {
		zones  int
		target float64
	}{{8, 50}, {34, 2000}} {
		n := r.newNode(fmt.Sprint("zones-", machine.zones), size{zones: machine.zones, cpus: 32 * machine.zones, devices: 8 * machine.zones, pods: 20 * machine.zones})
		for _, policy := range []simkubelet.TopologyPolicy{simkubelet.SingleNUMANode, simkubelet.Restricted, "best-effort"} {
			snapshot := filepath.Join(n.Dir, "snapshot.json")
			flags := append(n.ExporterFlags(r.plane.Kubeconfig), "--save", snapshot, "--topology-manager-policy", string(policy))
			r.must(exec.CommandContext(r.ctx, r.binary, append([]string{"inspect"}, flags...)...).Run())
			for range seeds(b) {
				began, fit := time.Now(), exec.CommandContext(r.ctx, r.binary, "fit", "--from", snapshot, "-f", manifest)
				if output, err := fit.CombinedOutput(); fit.ProcessState.ExitCode() > 1 {
					r.Fatalf("%v: %s", err, output)
				}
				results.add(measure{fmt.Sprintf("fit on %d zones, %s", machine.zones, policy), " ms", machine.target}, "Ours", milliseconds(time.Since(began)))
			}
		}
	}
}
