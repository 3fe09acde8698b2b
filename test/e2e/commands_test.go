//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// testCommands uses the subcommands as the docs do, with no flags, and saves their output beside the logs.
func testCommands(t *testing.T, seesStateFiles bool) {
	// Its exit status is the verdict.
	save(t, "doctor.txt", execInExporter(t, product, "doctor"))

	startDevicePlugin(t)
	runPods(t, largeInitPod())
	runPods(t, newPod("database", "cpu=2", "memory=512Mi", "hugepages-2Mi=64Mi"), newPod("router", "cpu=1", "memory=256Mi", devices.NIC+"=1"))
	touchByExec(t, notifyFile)

	inspect := execInExporter(t, product, "inspect")
	save(t, "inspect.txt", inspect)
	expectText(t, inspect, "node-0", "node-1", "large-init", "database", "router", devices.NIC)

	if seesStateFiles {
		expectText(t, inspect, "hidden")
		execInExporter(t, product, "doctor")
	} else {
		findings, err := try(t, "kubectl", execArgs(product, "doctor")...)
		if err == nil {
			t.Error("doctor passes, though an init container's CPUs are on offer")
		}
		save(t, "doctor-with-init-container.txt", findings)
		expectText(t, findings, "default/large-init", "kubelet.mountDir")
	}

	snapshot := save(t, "snapshot.json", execInExporter(t, product, "inspect", "--save", "-"))
	// The first line has the time.
	_, view, _ := strings.Cut(inspect, "\n")
	expectText(t, run(t, product, "inspect", "--from", snapshot), view)

	nodes := run(t, product, "nodes")
	save(t, "nodes.txt", nodes)
	expectText(t, nodes, realnode.Name, "node-0", "node-1")
	expectText(t, kubectl(t, "nrt"), realnode.Name, "node-0", "node-1")
	save(t, "object.yaml", kubectl(t, "get", "noderesourcetopologies", realnode.Name, "-o", "yaml"))
}
