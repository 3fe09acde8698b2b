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
var mayImport = map[string][]string{
	"support":    {},
	"node":       {},
	"relay":      {},
	"source":     {"node", "relay"},
	"ledger":     {"node"},
	"accounting": {"node", "ledger"},
	"admission":  {"node", "ledger", "accounting"},
	"preflight":  {"node", "accounting", "admission"},
	"health":     {"node", "ledger", "accounting", "preflight"},
	"consumer":   {"node", "ledger", "accounting", "health"},
	"explain":    {"node", "admission", "consumer"},
	"cluster":    {"node", "health", "ledger", "accounting", "admission", "consumer", "explain"},
	"gate":       {"node", "admission", "explain", "cluster"},
	"exporter":   {"node", "health", "source", "ledger", "accounting", "consumer"},
	"config":     {"node", "relay", "source", "accounting", "consumer"},
	"daemon":     {"node", "health", "relay", "source", "ledger", "accounting", "admission", "preflight", "consumer", "exporter", "config"},
	"cli":        {"node", "health", "relay", "source", "ledger", "accounting", "admission", "preflight", "consumer", "explain", "cluster", "config", "daemon"},
}

var (
	pure   = []string{"node", "health", "ledger", "accounting", "admission", "preflight", "consumer", "explain"}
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
			if slices.Contains(pure, folder) && slices.ContainsFunc(impure, func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") }) {
				t.Errorf("%s is to be pure, and imports %s", paths[0], imported)
			}
		}
	}
}
