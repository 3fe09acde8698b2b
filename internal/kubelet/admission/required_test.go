package admission

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func requiring(containers string) *node.Pod {
	pod := podOf(containers)
	pod.RequiresAlignment = true
	return pod
}

func TestRequiredAlignment(t *testing.T) {
	fragmented := func(policy node.TopologyPolicy) *Node {
		return machine(2, 8, policy, node.ContainerScope).ofSockets().with("cpu=4", "cpu=5")
	}
	none := machine(2, 8, node.TopologyNone, node.ContainerScope)
	unmanaged := machine(2, 8, node.TopologyNone, node.ContainerScope).edited(func(inv *node.Inventory) { inv.Managers = node.Managers{} })
	for name, c := range map[string]struct {
		node *Node
		pod  string
		want Reason
	}{
		"on one zone":               {fragmented(node.BestEffort), "cpu=3", ""},
		"across two":                {fragmented(node.BestEffort), "cpu=4", AlignmentRequired},
		"too large for both":        {fragmented(node.BestEffort), "cpu=7", UnexpectedAdmissionError},
		"larger than any zone":      {machine(2, 8, node.BestEffort, node.ContainerScope), "cpu=10 memory=10Gi", ""},
		"restricted has its reason": {fragmented(node.Restricted), "cpu=4", TopologyAffinityError},
		"none":                      {none, "cpu=1 memory=1Gi", AlignmentRequired},
		"none, with a device":       {none, "burstable nic=1", AlignmentRequired},
		"none, with no manager":     {unmanaged, "cpu=1 memory=1Gi", AlignmentRequired},
		"none, nothing to align":    {none, "burstable cpu=1", ""},
		"none, on one zone":         {machine(1, 8, node.TopologyNone, node.ContainerScope), "cpu=1 memory=1Gi", ""},
	} {
		got := c.node.Judge(requiring(c.pod))
		if got.Reason != c.want || (got.Verdict == Admitted) != (c.want == "") || c.want == AlignmentRequired && got.IsNodeFull {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}

	n, pod := fragmented(node.BestEffort), requiring("cpu=4")
	if detail := n.Admit(pod).Rejections[0].Detail; !strings.Contains(detail, "the kubelet would admit") ||
		strings.Contains(detail, "restricted") {
		t.Error(detail)
	}
	if count, stop := n.Copies(requiring("cpu=2"), 3); count != 2 || stop.Reason != AlignmentRequired {
		t.Errorf("%d copies, then %+v", count, stop)
	}
	if after, isAdmitted := n.With(pod); !isAdmitted || after.Judge(podOf("cpu=3")).Verdict != Rejected {
		t.Error("a bound pod is not charged for the CPUs that the kubelet gives it unaligned")
	}
}

func TestRequiredAlignmentGivesTheVerdictOfRestricted(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(7, 7)), 0
	for round := range 1000 {
		n, containers := randomNode(random), randomContainers(random)
		under := func(policy node.TopologyPolicy) *Node {
			inventory := *n.Inventory
			inventory.Policy.Topology = policy
			return New(&inventory)
		}
		got, want := under(node.BestEffort).Judge(requiring(containers)), under(node.Restricted).Judge(podOf(containers))
		if got.Verdict != want.Verdict {
			t.Errorf("round %d: got %+v, want %+v", round, got, want)
		}
		if got.Reason == AlignmentRequired {
			refused++
		}
	}
	if refused < 20 {
		t.Errorf("only %d pods were refused for their annotation", refused)
	}
}

func TestAnInvalidAnnotationFitsNowhere(t *testing.T) {
	pod := podOf("burstable cpu=1")
	pod.InvalidAlignment = "always"
	answer := machine(1, 8, node.SingleNUMANode, node.PodScope).Admit(pod)
	if answer.Verdict != Rejected || answer.Rejections[0].Reason != InvalidAnnotation ||
		!strings.Contains(answer.Rejections[0].Detail, `"always"`) {
		t.Errorf("%+v", answer)
	}
}
