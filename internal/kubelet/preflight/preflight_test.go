package preflight

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

type options = map[string]string

// The node has one pod, whose two containers are on different zones.
func TestWhatEachChangeDoes(t *testing.T) {
	reading := nodetest.Idle(0, 1)
	reading.Policy = node.Policy{Topology: node.SingleNUMANode, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryStatic}
	nodetest.AddPod(reading, "split", corev1.PodRunning,
		node.Resources{CPUs: []int{1}, Memory: nodetest.Memory(1, 0)}, node.Resources{CPUs: []int{4, 5}, Memory: nodetest.Memory(1, 1)})
	report := accounting.Build(ledger.New().Update(reading), accounting.Exclusions{})

	for want, change := range map[string]func(*node.Policy){
		": a restart would kill no pod": func(p *node.Policy) { p.CPUOptions = options{"strict-cpu-reservation": "false"} },
		"topologyManagerPolicy from single-numa-node to restricted: a restart would kill no pod":                                      func(p *node.Policy) { p.Topology = node.Restricted },
		"topologyManagerScope from container to pod: a restart would kill ns/split (TopologyAffinityError)":                           func(p *node.Policy) { p.Scope = node.PodScope },
		"cpuManagerPolicyOptions.full-pcpus-only from unset to true: a restart would kill perhaps ns/split (SMTAlignmentError)":       func(p *node.Policy) { p.CPUOptions = options{"full-pcpus-only": "true"} },
		"cpuManagerPolicyOptions.strict-cpu-reservation from unset to true: the kubelet would not start, since its cpu_manager_state": func(p *node.Policy) { p.CPUOptions = options{"strict-cpu-reservation": "true"} },
		"memoryManagerPolicy from Static to None: the kubelet would not start, since its memory_manager_state":                        func(p *node.Policy) { p.Memory = node.MemoryNone },
	} {
		next := reading.Policy
		change(&next)
		result := Check(report, next)
		if got := result.SpellChanges() + ": " + result.Summary(); !strings.HasPrefix(got, want) || result.IsSafe() != strings.HasSuffix(want, "no pod") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnEndedInitContainersDevicesMayKillItsPod(t *testing.T) {
	reading := nodetest.Idle(0, 1)
	reading.Policy.Scope = node.ContainerScope
	reading.Allocatable.Devices = nodetest.NICs(0, "nic0")
	pod, _ := nodetest.AddPod(reading, "prepared", corev1.PodRunning, node.Resources{Memory: nodetest.Memory(1, 0), Devices: reading.Allocatable.Devices})
	pod.Containers[0].Extended = []node.Request{{Name: nodetest.NIC, Count: 1}}
	summary := func() string {
		return Check(accounting.Build(ledger.New().Update(reading), accounting.Exclusions{}), reading.Policy).Summary()
	}
	if got := summary(); got != "a restart would kill no pod" {
		t.Errorf("with a container that runs: %s", got)
	}
	pod.Containers[0].Role = node.Init
	if got := summary(); got != "a restart would kill perhaps ns/prepared (UnexpectedAdmissionError)" {
		t.Errorf("with an init container: %s", got)
	}
}
