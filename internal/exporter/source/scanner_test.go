package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestStateFilesAreNeverOlderThanThePods(t *testing.T) {
	dir := t.TempDir()
	scanner := New(Options{KubeletDir: dir, Socket: filepath.Join(dir, "absent.sock")})
	defer scanner.Close()
	if first, _ := scanner.Scan(t.Context(), kube.NoView()); len(first.State.Pods) > 0 {
		t.Fatal(first.State)
	}
	const state = `{"policyName": "static", "defaultCpuSet": "0", "entries": {"successor": {"app": "1"}}}`
	testfiles.Must(t, os.WriteFile(filepath.Join(dir, string(node.CPUFile)), []byte(state), 0o600))
	if second, _ := scanner.Scan(t.Context(), kube.NoView()); len(second.State.Pods["successor"]) != 1 {
		t.Errorf("before the file's event, the reading has %+v", second.State)
	}
}
