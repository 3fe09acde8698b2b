package admission

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

func TestShortCutsAgreeWithTheWholeWork(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(6, 6)), map[Verdict]int{}
	for round := range 2000 {
		n := randomNode(random)
		// With carries the free resources forward, where New counts them from the assigned pods.
		afresh := New(n.Inventory)
		if diff := cmp.Diff(afresh.available, n.available, cmpopts.IgnoreUnexported(node.FreeResources{})) +
			cmp.Diff(afresh.unrequested, n.unrequested); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
		pod := podOf(randomContainers(random))
		want, got := n.Admit(pod), n.Judge(pod)
		seen[want.Verdict]++
		if got.Verdict != want.Verdict || len(want.Rejections) > 0 && got.Reason != want.Rejections[0].Reason || got.Fill < 0 || got.Fill > 1 {
			t.Errorf("round %d: got %+v, want %+v", round, got, want)
		}
	}
	if len(seen) < 3 {
		t.Error(seen)
	}
}

func TestJudgementRatesAlignmentAndFill(t *testing.T) {
	empty := machine(2, 8, node.BestEffort, node.ContainerScope).ofSockets()
	busy := machine(2, 8, node.BestEffort, node.ContainerScope).ofSockets().with("cpu=4", "cpu=5")
	for name, c := range map[string]struct {
		node *Node
		pod  string
		want Judgement
	}{
		"on an empty zone":   {empty, "cpu=3", Judgement{Verdict: Admitted, IsAligned: true, Fill: 0.5}},
		"filling one":        {busy, "cpu=3", Judgement{Verdict: Admitted, IsAligned: true, Fill: 1}},
		"across two":         {busy, "cpu=4", Judgement{Verdict: Admitted, Fill: 0.875}},
		"too large for both": {busy, "cpu=7", Judgement{Verdict: Rejected, Reason: UnexpectedAdmissionError, IsNodeFull: true}},
	} {
		if got := c.node.Judge(podOf(c.pod)); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestCopiesAreCountedZoneByZone(t *testing.T) {
	n := machine(2, 8, node.SingleNUMANode, node.ContainerScope)
	for pod, want := range map[string]struct {
		count int
		short []corev1.ResourceName
	}{
		"cpu=3 memory=1Gi":       {4, []corev1.ResourceName{"cpu"}},
		"cpu=1 memory=1Gi nic=2": {2, []corev1.ResourceName{nodetest.NIC}},
		"cpu=1 memory=1Mi":       {10, nil},
	} {
		count, stop := n.Copies(podOf(pod), 10)
		if count != want.count || (stop == nil) != (want.short == nil) || stop != nil && !slices.Equal(stop.Short, want.short) {
			t.Errorf("%s: %d, then %+v", pod, count, stop)
		}
	}
}
