package vetting

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const passes Reason = ""

var (
	app       = node.PodName{Namespace: "ns", Name: "app"}
	cpus      = []int{1}
	memory    = []node.MemoryBlock{{Resource: "memory", Bytes: 1, Zones: []int{0}}}
	resources = node.Resources{CPUs: cpus, Memory: memory}
)

// node is a kubelet that has long been up, with one Running Guaranteed pod.
type testNode struct {
	node.Reading
	t     *testing.T
	judge *Judge
}

func newNode(t *testing.T) *testNode {
	n := &testNode{t: t, judge: NewJudge(fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated})}
	n.KubeletStarted, n.At = time.Unix(1000, 0), time.Unix(2000, 0)
	n.HasObjects, n.Allocatable = true, resources
	n.Objects = []node.Pod{{Name: app, UID: "1", Phase: corev1.PodRunning, Guaranteed: true,
		Containers: []node.Container{{Name: "c", Role: node.App, MilliCPU: 1000, MemoryBytes: 1}}}}
	n.list(resources)
	return n
}

func (n *testNode) list(held node.Resources) {
	n.Listed = []node.PodResources{{Name: app, Containers: []node.ContainerResources{{Name: "c", Resources: held}}}}
}

func (n *testNode) restart() {
	n.KubeletStarted, n.Listed, n.Allocatable = n.At, nil, node.Resources{}
}

// after lets time pass, and expects a verdict.
func (n *testNode) after(wait time.Duration, want Reason) Verdict {
	n.t.Helper()
	n.At = n.At.Add(wait)
	verdict, got := n.judge.Review(&n.Reading), passes
	if verdict.Torn != nil {
		got = verdict.Torn.Reason
	}
	if got != want {
		n.t.Fatalf("verdict %q (%v), want %q", got, verdict.Torn, want)
	}
	return verdict
}

func TestMissingPodHoldsBackUntilItIsLost(t *testing.T) {
	n := newNode(t)
	n.after(0, passes)
	n.Listed = nil
	n.after(0, PodMissing)
	n.after(LostAfter-1, PodMissing)
	for range 2 {
		if lost := n.after(1, passes).Lost; len(lost) != 1 || !lost[0].Holds() {
			t.Fatalf("lost %+v", lost)
		}
	}
	n.Objects[0].Phase = corev1.PodFailed
	if verdict := n.after(0, passes); verdict.Lost != nil || !verdict.LagSince.IsZero() {
		t.Errorf("%+v", verdict)
	}
}

func TestPendingPodCountsOnceItHasHeldResources(t *testing.T) {
	n := newNode(t)
	n.Objects[0].Phase, n.Listed = corev1.PodPending, nil
	if n.after(0, passes).LagSince != n.At {
		t.Error("an admission that is under way does not ask for another reading")
	}
	n.list(resources)
	n.after(0, passes)
	n.Listed = nil
	n.after(0, PodMissing)
	// A successor of the same name inherits nothing.
	n.Objects[0].UID = "2"
	n.after(0, passes)
}

func TestRunningPodMustBeWholeForTwoSeconds(t *testing.T) {
	for name, tear := range map[string]func(*testNode){
		"no CPUs":      func(n *testNode) { n.list(node.Resources{Memory: memory}) },
		"no memory":    func(n *testNode) { n.list(node.Resources{CPUs: cpus}) },
		"no container": func(n *testNode) { n.Listed[0].Containers = nil },
		"no device":    func(n *testNode) { n.Objects[0].Containers[0].Extended = []node.Request{{Name: "a/b", Count: 1}} },
		"no sidecar": func(n *testNode) {
			n.Objects[0].Containers = append(n.Objects[0].Containers, node.Container{Name: "s", Role: node.Sidecar})
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			tear(n)
			n.after(0, PodIncomplete)
			n.after(wholeAfter-1, PodIncomplete)
			n.after(1, passes)
			n.after(time.Hour, passes)
		})
	}
}

func TestManagerIsOffAtOnceIfConfiguredSo(t *testing.T) {
	n := newNode(t)
	n.Policy.Memory, n.Allocatable.Memory = node.MemoryNone, nil
	n.list(node.Resources{CPUs: cpus})
	if verdict := n.after(0, passes); !verdict.MemoryOff || verdict.CPUOff {
		t.Errorf("%+v", verdict)
	}
}

func TestSilentManagerIsOffAfterTenSecondsBesideAGoodList(t *testing.T) {
	n := newNode(t)
	listed := n.Listed
	n.restart()
	n.after(0, PodMissing)
	n.after(time.Hour, ManagerSilent)
	n.Listed = listed
	n.after(offAfter-1, ManagerSilent)
	if verdict := n.after(1, passes); !verdict.CPUOff || !verdict.MemoryOff {
		t.Errorf("%+v", verdict)
	}
}

func TestManagerThatHasWorkedGetsAMinuteToStart(t *testing.T) {
	n := newNode(t)
	n.Objects, n.Listed, n.Policy.CPU = nil, nil, node.CPUStatic
	n.after(0, passes)
	n.restart()
	n.after(0, ManagerSilent)
	n.after(provenOffAfter-1, ManagerSilent)
	n.after(1, passes)
}

func TestFileThatTheKubeletOverrulesIsNotBelievedAtARestart(t *testing.T) {
	n := newNode(t)
	n.Objects, n.Listed, n.Policy = nil, nil, node.Policy{CPU: node.CPUNone, Memory: node.MemoryNone}
	n.after(0, passes)
	n.restart()
	n.after(0, ManagerSilent)
}

func TestWithoutObjectsAShrunkenListIsDistrustedAfterARestartOnly(t *testing.T) {
	n := newNode(t)
	n.HasObjects, n.Objects = false, nil
	n.after(0, passes)
	n.restart()
	n.after(0, KubeletStarting)
	n.after(5*time.Second, ManagerSilent)
	n.Allocatable = resources
	n.after(distrustFor-1, KubeletStarting)
	n.list(resources)
	n.after(0, passes)
	n.Listed = nil
	n.after(1, passes)
}

func TestWithoutObjectsOrHistoryANewKubeletIsGivenTime(t *testing.T) {
	n := newNode(t)
	n.HasObjects, n.Objects, n.KubeletStarted = false, nil, n.At
	n.after(listFilledAfter-1, KubeletStarting)
	n.after(1, passes)
}

func TestListedPodWithoutAnObjectIsLookedAtAgain(t *testing.T) {
	n := newNode(t)
	n.Objects = nil
	began := n.At
	n.after(0, passes)
	if got := n.after(time.Second, passes).LagSince; got != began {
		t.Errorf("the lag began at %v", got)
	}
	n.Listed = nil
	n.after(0, passes)
}
