package advice

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

type testNode struct{ *admission.Node }

func machine(zones, cpusPerZone int, policy node.TopologyPolicy, scope node.Scope) testNode {
	return testNode{admission.New(nodetest.Inventory(zones, cpusPerZone, policy, scope))}
}

// withPod admits a pod if it fits, and names it from "p0" on.
func (n testNode) withPod(pod *node.Pod) testNode {
	pod.Name = nodetest.Named(fmt.Sprint("p", len(n.AssignedPods)))
	after, _ := n.With(pod)
	return testNode{after}
}

func (n testNode) with(pods ...string) testNode {
	for _, containers := range pods {
		n = n.withPod(nodetest.PodOf(containers))
	}
	return n
}

func (n testNode) withFullCores() testNode {
	return testNode{admission.New(nodetest.WithCPUOptions(n.Inventory, node.FullPCPUsOnlyOption))}
}

func TestShrink(t *testing.T) {
	busy := func() testNode {
		return machine(2, 8, node.SingleNUMANode, node.ContainerScope).with("cpu=4 memory=2Gi", "cpu=4 memory=5Gi")
	}
	for name, c := range map[string]struct {
		node      testNode
		pod, want string
	}{
		"CPUs":                    {busy(), "cpu=6 memory=1Gi", "[{a cpu 6000 4000}]"},
		"the smaller of two cuts": {busy(), "cpu=4 memory=6Gi", "[{a cpu 4000 3000}]"},
		"memory, to the mebibyte": {busy(), "cpu=1 memory=7Gi", fmt.Sprint([]Change{{"a", "memory", 7 * nodetest.Gi, 6 * nodetest.Gi}})},
		"two at once":             {busy(), "cpu=6 memory=1Gi nic=3", "[{a cpu 6000 4000} {a example.com/nic 3 2}]"},
		"whole cores":             {busy().withFullCores(), "cpu=3 memory=1Gi", "[{a cpu 3000 2000}]"},
		"shared CPUs":             {busy(), "burstable cpu=7300m", "[{a cpu 7300 7000}]"},
		"nothing helps":           {busy().with("cpu=3 memory=1Gi", "cpu=4 memory=1Gi"), "cpu=2 memory=1Gi", "[]"},
	} {
		if got := fmt.Sprint(Shrink(c.node.Node, nodetest.PodOf(c.pod))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRemediesWorkAndCannotBeBettered(t *testing.T) {
	random, several := rand.New(rand.NewPCG(2, 2)), 0
	for round := range 150 {
		n := machine(2, 8, []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.BestEffort}[round%3], node.ContainerScope)
		for range 8 {
			n = n.withPod(nodetest.RandomPod(random, 1))
		}
		pod := nodetest.RandomPod(random, 3)
		if n.Admit(pod).Verdict != admission.Rejected {
			continue
		}
		changes := Shrink(n.Node, pod)
		if len(changes) > 0 && n.Admit(Apply(pod, changes)).Verdict != admission.Admitted {
			t.Errorf("round %d: %+v does not fit with %v", round, pod, changes)
		}
		for i := range changes {
			larger := slices.Clone(changes)
			larger[i].To += (shrinker{Node: n.Node, pod: pod}).unit(changes[i])
			if n.Admit(Apply(pod, larger)).Verdict == admission.Admitted {
				t.Errorf("round %d: %v fits too", round, larger)
			}
		}

		fitsWithout := func(hasEnded func(i int) bool) bool {
			return n.WithoutIndexes(hasEnded).Admit(pod).Verdict == admission.Admitted
		}
		fewest := -1
		for ended := range uint(1) << len(n.AssignedPods) {
			if count := bits.OnesCount(ended); (fewest < 0 || count < fewest) && fitsWithout(func(i int) bool { return ended&(1<<i) != 0 }) {
				fewest = count
			}
		}
		switch clearance := MakeRoom(n.Node, pod); {
		case clearance == nil && fewest < 0:
		case clearance == nil || len(clearance.Pods) != fewest || !clearance.IsFewest ||
			!fitsWithout(func(i int) bool { return slices.Contains(clearance.Pods, n.AssignedPods[i].Name) }):
			t.Errorf("round %d: got %+v, and the fewest is %d", round, clearance, fewest)
		case fewest > 1:
			several++
		}
	}
	if several < 20 {
		t.Errorf("only %d pods needed the end of several others", several)
	}
}

func TestLargerAndFractionalRequests(t *testing.T) {
	single := func() testNode { return machine(2, 8, node.SingleNUMANode, node.ContainerScope) }
	restricted := machine(2, 8, node.Restricted, node.ContainerScope)
	for name, c := range map[string]struct {
		node      testNode
		pod, want string
	}{
		"half a core": {single().withFullCores(), "cpu=1 memory=1Gi", "[{a cpu 1000 2000}] [{a cpu 1000 900}] true"},
		"two halves": {
			single().withFullCores(), "cpu=1 memory=1Gi; cpu=3 memory=1Gi",
			"[{a cpu 1000 2000} {b cpu 3000 4000}] [{a cpu 1000 900} {b cpu 3000 2900}] true",
		},
		"a small init container": {
			single().with("cpu=4 memory=1Gi"), "init cpu=1 memory=1Gi; cpu=6 memory=1Gi",
			"[{a cpu 1000 4000}] [{a cpu 1000 900}] false",
		},
		"memory on fewer zones": {
			restricted, "cpu=10 memory=4Gi",
			fmt.Sprint([]Change{{"a", "memory", 4 * nodetest.Gi, 8*nodetest.Gi + mebibyte}}, " [{a cpu 10000 9900}] true"),
		},
		"CPUs on fewer zones":  {restricted, "cpu=4 memory=10Gi", "[{a cpu 4000 9000}] [{a cpu 4000 3900}] true"},
		"a fraction of a byte": {single(), "cpu=1 memory=1.2Gi", "[{a memory 1288490189 1288699904}] [] true"},
	} {
		pod := nodetest.PodOf(c.pod)
		if got := fmt.Sprint(Enlarge(c.node.Node, pod), Unpin(c.node.Node, pod), NeverAdmits(c.node.Node, pod)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestEveryRemedyIsAdmitted(t *testing.T) {
	random, found := rand.New(rand.NewPCG(5, 5)), map[string]int{}
	for round := range 600 {
		n := testNode{admission.New(nodetest.RandomInventory(random))}
		for range random.IntN(8) {
			n = n.withPod(nodetest.PodOf(nodetest.RandomContainers(random)))
		}
		pod := nodetest.PodOf(nodetest.RandomContainers(random))
		if n.Admit(pod).Verdict != admission.Rejected {
			continue
		}
		for kind, changes := range map[string][]Change{"less": Shrink(n.Node, pod), "more": Enlarge(n.Node, pod), "shared": Unpin(n.Node, pod)} {
			if len(changes) == 0 {
				continue
			}
			found[kind]++
			if slices.ContainsFunc(changes, func(c Change) bool { return c.To <= 0 }) || n.Admit(Apply(pod, changes)).Verdict != admission.Admitted {
				t.Errorf("round %d: %+v does not fit with %v", round, pod, changes)
			}
		}
		clearance := MakeRoom(n.Node, pod)
		if clearance == nil {
			continue
		}
		found["end"]++
		hasEnded := func(assigned node.AssignedPod) bool { return slices.Contains(clearance.Pods, assigned.Name) }
		if NeverAdmits(n.Node, pod) || n.Without(hasEnded).Admit(pod).Verdict != admission.Admitted {
			t.Errorf("round %d: %+v does not fit after the end of %v", round, pod, clearance.Pods)
		}
	}
	if min(found["less"], found["more"], found["shared"], found["end"]) < 20 {
		t.Errorf("too few remedies of some kind: %v", found)
	}
}

func TestLargestPodFitsAndNoLargerDoes(t *testing.T) {
	for name, c := range map[string]struct {
		node testNode
		want Size
	}{
		"the emptier zone": {machine(2, 8, node.SingleNUMANode, node.PodScope).with("cpu=2 memory=1Gi"), Size{1, 8, 8 * nodetest.Gi}},
		"whole cores":      {machine(1, 12, node.SingleNUMANode, node.PodScope).withFullCores(), Size{0, 10, 8 * nodetest.Gi}},
		"other pods' requests": {
			machine(2, 8, node.SingleNUMANode, node.PodScope).with("burstable cpu=9500m memory=13Gi"), Size{0, 5, 3 * nodetest.Gi},
		},
	} {
		if got := LargestPod(c.node.Node); got == nil || *got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		for more, want := range map[[2]int64]admission.Verdict{{0, 0}: admission.Admitted,
			{1, 0}: admission.Rejected, {0, 1}: admission.Rejected} {
			if pod := fmt.Sprintf("cpu=%d memory=%d", c.want.CPUs+more[0],
				c.want.MemoryBytes+more[1]); c.node.Admit(nodetest.PodOf(pod)).Verdict != want {
				t.Errorf("%s: %s is not %s", name, pod, want)
			}
		}
	}
}

func TestStranded(t *testing.T) {
	// Zone 0 is out of memory, and zone 1 out of CPUs.
	n := machine(3, 8, node.SingleNUMANode, node.PodScope).with("cpu=2 memory=8Gi", "cpu=8 memory=1Gi nic=1")
	want := []Stranded{
		{0, corev1.ResourceCPU, 5}, {0, nodetest.NIC, 2}, {1, corev1.ResourceCPU, 0}, {1, nodetest.NIC, 1},
		{2, corev1.ResourceCPU, 0}, {2, nodetest.NIC, 0},
	}
	if got := FindStranded(n.Node); !slices.Equal(got, want) {
		t.Error(got)
	}
}
