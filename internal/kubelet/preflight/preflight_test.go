package preflight

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

// newReading has a kubelet whose state files and configuration are known.
func newReading() *node.Reading {
	r := nodetest.Idle(0, 1)
	r.Policy = node.Policy{Topology: node.SingleNUMANode, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryStatic}
	r.KubeletVersion = 34
	r.State = node.State{Read: node.StateFiles, UnleakedCPUs: []int{0, 1, 2, 3, 4, 5, 6, 7}}
	r.Config = &node.KubeletConfig{KnowsFlags: true, DropInDir: "/d", Main: new(startup.ParseMain("/config.yaml", []byte(header+`
topologyManagerPolicy: single-numa-node
cpuManagerPolicy: static
reservedSystemCPUs: "0"
memoryManagerPolicy: Static
systemReserved: {memory: 1948Mi}
reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}, {numaNode: 1, limits: {memory: 1Gi}}]`)))}
	return r
}

func ask(r *node.Reading, question Question) Result {
	return Check(accounting.Build(ledger.New().Update(r), accounting.Exclusions{}), question)
}

// The node has one pod, whose two containers are on different zones.
func TestWhatEachChangeDoes(t *testing.T) {
	r := newReading()
	nodetest.AddPod(r, "split", corev1.PodRunning,
		node.Resources{CPUs: []int{1}, Memory: nodetest.Memory(1, 0)}, node.Resources{CPUs: []int{4, 5}, Memory: nodetest.Memory(1, 1)})
	second, _ := nodetest.AddPod(r, "younger", corev1.PodRunning, node.Resources{})
	second.Guaranteed = false
	second.BoundAt = r.At

	for dropIn, want := range map[string]string{
		"cpuManagerPolicyOptions: {strict-cpu-reservation: 'false'}": ": a restart would kill no pod",
		"topologyManagerPolicy: restricted": "topologyManagerPolicy from single-numa-node to " +
			"restricted: a restart would kill no pod",
		"topologyManagerScope: pod": "topologyManagerScope from container to pod: " +
			"a restart would kill ns/split (TopologyAffinityError)",
		"cpuManagerPolicyOptions: {full-pcpus-only: 'true'}": "from unset to true: " +
			"a restart would kill ns/split (SMTAlignmentError)",
		"memoryManagerPolicy: None": "from Static to None: the kubelet would not start, " +
			"since its memory_manager_state",
		"maxPods: 1": "maxPods from unset to 1: " +
			"a restart would kill perhaps ns/younger (OutOfpods)",
		"cgroupDriver: systemd": "cgroupDriver: a restart is not known to be safe",
	} {
		candidate := startup.Candidate{DropIns: []node.ConfigFile{startup.ParseDropIn("a.conf", []byte(header+dropIn))}}
		result := ask(r, Question{Candidate: candidate})
		got := result.SpellChanges() + ": " + result.Summary()
		if !strings.Contains(got, want) || result.IsSafe() != strings.HasSuffix(want, "no pod") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// Before 1.37, full-pcpus-only wants as many CPUs free as a container holds, and the sibling of a reserved CPU is not free.
func TestFreeCoresAreCountedUnderTheNextConfiguration(t *testing.T) {
	r := newReading()
	nodetest.AddPod(r, "large", corev1.PodRunning, node.Resources{CPUs: []int{4, 5}, Memory: nodetest.Memory(1, 1)})
	for reserved, isSafe := range map[string]bool{"'0'": true, "0,2,6": false} {
		dropIn := header + "cpuManagerPolicyOptions: {full-pcpus-only: 'true'}\nreservedSystemCPUs: " + reserved
		candidate := startup.Candidate{DropIns: []node.ConfigFile{startup.ParseDropIn("a.conf", []byte(dropIn))}}
		if result := ask(r, Question{Candidate: candidate}); result.IsSafe() != isSafe || result.Obstacle != "" {
			t.Errorf("with %s reserved: %s", reserved, result.Summary())
		}
	}
}

func TestOptionNewerThanThisReleaseRaisesNoAlarmWhileItRuns(t *testing.T) {
	r := newReading()
	r.Config = nil
	r.Policy.TopologyOptions = map[string]string{"from-the-future": "true"}
	r.Policy.CPUOptions = map[string]string{"also-new": "5s"}
	nodetest.AddPod(r, "pinned", corev1.PodRunning, node.Resources{CPUs: []int{2, 3}, Memory: nodetest.Memory(1, 0)})
	if result := ask(r, Question{Candidate: startup.Candidate{Topology: node.Restricted}}); !result.IsSafe() {
		t.Error(result.Summary())
	}
}

func TestFilesThatWereNotReadAreNeverSafe(t *testing.T) {
	r := newReading()
	r.Config.Unread = "the relay does not read that directory"
	if result := ask(r, Question{}); result.IsSafe() || !strings.Contains(result.Summary(), r.Config.Unread) {
		t.Error(result.Summary())
	}
}

func TestDevicesAreCheckedForAContainerThatDoesNotRun(t *testing.T) {
	const mayDie = "a restart would kill perhaps ns/nic (UnexpectedAdmissionError)"
	for name, c := range map[string]struct {
		change func(*node.Pod, *Question)
		want   string
	}{
		"running":        {func(*node.Pod, *Question) {}, "a restart would kill no pod"},
		"init container": {func(pod *node.Pod, _ *Question) { pod.Containers[0].Role = node.Init }, mayDie},
		"crashed":        {func(pod *node.Pod, _ *Question) { pod.Containers[0].IsStopped = true }, mayDie},
		"reboot":         {func(_ *node.Pod, q *Question) { q.Reboot = true }, "a reboot would kill ns/nic (UnexpectedAdmissionError)"},
	} {
		r := newReading()
		r.Allocatable.Devices = nodetest.NICs(0, "nic0")
		pod, _ := nodetest.AddPod(r, "nic", corev1.PodRunning,
			node.Resources{Memory: nodetest.Memory(1, 0), Devices: r.Allocatable.Devices})
		pod.Containers[0].Extended = []node.Request{{Name: nodetest.NIC, Count: 1}}
		var question Question
		c.change(pod, &question)
		if got := ask(r, question).Summary(); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
