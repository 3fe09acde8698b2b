package admission

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

func TestShrink(t *testing.T) {
	busy := func() *Node {
		return machine(2, 8, node.SingleNUMANode, node.ContainerScope).with("cpu=4 memory=2Gi", "cpu=4 memory=5Gi")
	}
	for name, c := range map[string]struct {
		node      *Node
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
		if got := fmt.Sprint(c.node.Shrink(podOf(c.pod))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRemediesWorkAndCannotBeBettered(t *testing.T) {
	random, several := rand.New(rand.NewPCG(2, 2)), 0
	for round := range 150 {
		n := machine(2, 8, []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.BestEffort}[round%3], node.ContainerScope)
		for i := range 8 {
			n.settle(fmt.Sprint(i), randomPod(random, 1))
		}
		pod := randomPod(random, 3)
		if n.Admit(pod).Verdict != Rejected {
			continue
		}
		changes := n.Shrink(pod)
		if len(changes) > 0 && n.Admit(Apply(pod, changes)).Verdict != Admitted {
			t.Errorf("round %d: %+v does not fit with %v", round, pod, changes)
		}
		for i := range changes {
			larger := slices.Clone(changes)
			larger[i].To += (shrinker{Node: n, pod: pod}).unit(changes[i])
			if n.Admit(Apply(pod, larger)).Verdict == Admitted {
				t.Errorf("round %d: %v fits too", round, larger)
			}
		}

		fitsWithout := func(hasEnded func(i int) bool) bool {
			return n.without(hasEnded).Admit(pod).Verdict == Admitted
		}
		fewest := -1
		for ended := range uint(1) << len(n.Tenants) {
			if count := bits.OnesCount(ended); (fewest < 0 || count < fewest) && fitsWithout(func(i int) bool { return ended&(1<<i) != 0 }) {
				fewest = count
			}
		}
		switch clearance := n.MakeRoom(pod); {
		case clearance == nil && fewest < 0:
		case clearance == nil || len(clearance.Pods) != fewest || !clearance.IsFewest ||
			!fitsWithout(func(i int) bool { return slices.Contains(clearance.Pods, n.Tenants[i].Name) }):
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
	single := func() *Node { return machine(2, 8, node.SingleNUMANode, node.ContainerScope) }
	restricted := machine(2, 8, node.Restricted, node.ContainerScope)
	for name, c := range map[string]struct {
		node      *Node
		pod, want string
	}{
		"half a core":            {single().withFullCores(), "cpu=1 memory=1Gi", "[{a cpu 1000 2000}] [{a cpu 1000 900}] true"},
		"two halves":             {single().withFullCores(), "cpu=1 memory=1Gi; cpu=3 memory=1Gi", "[{a cpu 1000 2000} {b cpu 3000 4000}] [{a cpu 1000 900} {b cpu 3000 2900}] true"},
		"a small init container": {single().with("cpu=4 memory=1Gi"), "init cpu=1 memory=1Gi; cpu=6 memory=1Gi", "[{a cpu 1000 4000}] [{a cpu 1000 900}] false"},
		"memory on fewer zones":  {restricted, "cpu=10 memory=4Gi", fmt.Sprint([]Change{{"a", "memory", 4 * nodetest.Gi, 8*nodetest.Gi + mebibyte}}, " [{a cpu 10000 9900}] true")},
		"CPUs on fewer zones":    {restricted, "cpu=4 memory=10Gi", "[{a cpu 4000 9000}] [{a cpu 4000 3900}] true"},
		"a fraction of a byte":   {single(), "cpu=1 memory=1.2Gi", "[{a memory 1288490189 1288699904}] [] true"},
	} {
		pod := podOf(c.pod)
		if got := fmt.Sprint(c.node.Enlarge(pod), c.node.Unpin(pod), c.node.NeverAdmits(pod)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestEveryRemedyIsAdmitted(t *testing.T) {
	random, found := rand.New(rand.NewPCG(5, 5)), map[string]int{}
	for round := range 600 {
		n := randomNode(random)
		pod := podOf(randomContainers(random))
		if n.Admit(pod).Verdict != Rejected {
			continue
		}
		for kind, changes := range map[string][]Change{"less": n.Shrink(pod), "more": n.Enlarge(pod), "shared": n.Unpin(pod)} {
			if len(changes) == 0 {
				continue
			}
			found[kind]++
			if slices.ContainsFunc(changes, func(c Change) bool { return c.To <= 0 }) || n.Admit(Apply(pod, changes)).Verdict != Admitted {
				t.Errorf("round %d: %+v does not fit with %v", round, pod, changes)
			}
		}
		clearance := n.MakeRoom(pod)
		if clearance == nil {
			continue
		}
		found["end"]++
		hasEnded := func(tenant node.Tenant) bool { return slices.Contains(clearance.Pods, tenant.Name) }
		if n.NeverAdmits(pod) || n.Without(hasEnded).Admit(pod).Verdict != Admitted {
			t.Errorf("round %d: %+v does not fit after the end of %v", round, pod, clearance.Pods)
		}
	}
	if min(found["less"], found["more"], found["shared"], found["end"]) < 20 {
		t.Errorf("too few remedies of some kind: %v", found)
	}
}

func TestLargestPodFitsAndNoLargerDoes(t *testing.T) {
	for name, c := range map[string]struct {
		node *Node
		want Size
	}{
		"the emptier zone":     {machine(2, 8, node.SingleNUMANode, node.PodScope).with("cpu=2 memory=1Gi"), Size{1, 8, 8 * nodetest.Gi}},
		"whole cores":          {machine(1, 12, node.SingleNUMANode, node.PodScope).withFullCores(), Size{0, 10, 8 * nodetest.Gi}},
		"other pods' requests": {machine(2, 8, node.SingleNUMANode, node.PodScope).with("burstable cpu=9500m memory=13Gi"), Size{0, 5, 3 * nodetest.Gi}},
	} {
		if got := c.node.LargestPod(); got == nil || *got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		for more, want := range map[[2]int64]Verdict{{0, 0}: Admitted, {1, 0}: Rejected, {0, 1}: Rejected} {
			if pod := fmt.Sprintf("cpu=%d memory=%d", c.want.CPUs+more[0], c.want.MemoryBytes+more[1]); c.node.Admit(podOf(pod)).Verdict != want {
				t.Errorf("%s: %s is not %s", name, pod, want)
			}
		}
	}
}

func TestStranded(t *testing.T) {
	// Zone 0 is out of memory, and zone 1 out of CPUs.
	n := machine(3, 8, node.SingleNUMANode, node.PodScope).with("cpu=2 memory=8Gi", "cpu=8 memory=1Gi nic=1")
	want := []Stranded{
		{0, corev1.ResourceCPU, 5}, {0, nodetest.NIC, 2}, {1, corev1.ResourceCPU, 0}, {1, nodetest.NIC, 1}, {2, corev1.ResourceCPU, 0}, {2, nodetest.NIC, 0},
	}
	if got := n.Stranded(); !slices.Equal(got, want) {
		t.Error(got)
	}
}
