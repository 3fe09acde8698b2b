// Package internal holds the test of which package may import which.
package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const module = "github.com/resourcetopologyexporter/resource-topology-exporter/"

// mayImport lists, for each folder, the other folders that its packages may import. Every folder may import support.
// The exporter runs on nodes and the gate in the cluster, and neither may reach the other's code.
var mayImport = map[string][]string{
	"support":   {},
	"node":      {},
	"health":    {"node"},
	"nrt":       {"node", "health"},
	"kubelet":   {"node", "nrt"},
	"workload":  {"node", "kubelet"},
	"exporter":  {"node", "health", "nrt", "kubelet"},
	"cluster":   {"node", "health", "nrt", "kubelet"},
	"placement": {"node", "nrt", "kubelet", "cluster"},
	"gate":      {"node", "cluster", "placement", "nrt"},
	"diagnose":  {"node", "health", "nrt", "kubelet", "cluster", "placement", "workload", "exporter"},
	"cli":       {"node", "health", "nrt", "kubelet", "cluster", "placement", "workload", "exporter", "diagnose"},
}

var (
	pure   = []string{"node", "health", "nrt", "kubelet", "placement", "exporter/ledger", "exporter/accounting", "exporter/monitor"}
	impure = []string{"os", "net", "log", "context", "math/rand", "k8s.io/client-go", "k8s.io/klog", "google.golang.org/grpc"}
)

func folderOf(path string) (string, bool) {
	rest, isInternal := strings.CutPrefix(path, module+"internal/")
	folder, _, _ := strings.Cut(rest, "/")
	return folder, isInternal
}

func TestArrowsPointTowardNode(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	testfiles.Must(t, err)
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		folder, isInternal := folderOf(paths[0])
		if _, isPlaced := mayImport[folder]; isInternal && !isPlaced {
			t.Errorf("%s has no place in the pipeline", paths[0])
		}
		for _, imported := range paths[1:] {
			if target, isInternal := folderOf(imported); isInternal && target != folder && target != "support" && !slices.Contains(mayImport[folder], target) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
			isPure := slices.ContainsFunc(pure, func(root string) bool { return strings.HasPrefix(paths[0]+"/", module+"internal/"+root+"/") })
			if isPure && slices.ContainsFunc(impure, func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") }) {
				t.Errorf("%s is to be pure, and imports %s", paths[0], imported)
			}
		}
	}
}
