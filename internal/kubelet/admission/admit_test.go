package admission

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

// The real kubelet checks the rules on two zones, in test/oracle. These cases name them, and add larger machines.
func TestAdmit(t *testing.T) {
	single := func() *Node { return machine(2, 8, node.SingleNUMANode, node.ContainerScope) }
	wholePod := func() *Node { return machine(2, 8, node.SingleNUMANode, node.PodScope) }
	restricted := func() *Node { return machine(4, 8, node.Restricted, node.ContainerScope) }
	bestEffort := func() *Node { return machine(2, 8, node.BestEffort, node.ContainerScope) }
	edited := (*Node).edited
	addOddDevices := func(n *node.Inventory) {
		n.Devices = append(n.Devices, devicesOn("example.com/dual", 1, 0, 1), devicesOn("example.com/zoneless", 1))
	}
	for name, c := range map[string]struct {
		node      *Node
		pod, want string
	}{
		"whole cores come first":         {single(), "cpu=4 memory=1Gi", "2-5@0"},
		"an odd CPU fills a broken core": {single(), "cpu=3 memory=1Gi", "1-3@0"},
		"the next zone":                  {single(), "cpu=8 memory=1Gi nic=1", "8-15@1 dev@1"},
		"no zone has the CPUs":           {single().with("cpu=4 memory=1Gi", "cpu=4 memory=1Gi"), "cpu=5 memory=1Gi", "TopologyAffinityError"},
		"CPUs and memory on other zones": {single().with("cpu=7 memory=1Gi", "cpu=1 memory=7Gi"), "cpu=2 memory=2Gi", "TopologyAffinityError"},
		"no zone has the memory": {
			single().with("cpu=1 memory=5Gi", "cpu=1 memory=5Gi"), "cpu=1 memory=4Gi", "UnexpectedAdmissionError",
		},
		"shared CPUs, pinned memory":       {single(), "cpu=10500m memory=1Gi", "@0"},
		"not Guaranteed":                   {single(), "burstable cpu=12 memory=12Gi nic=2", "@ dev@0"},
		"others' requests":                 {single().with("burstable cpu=12"), "cpu=4 memory=1Gi", "OutOfcpu"},
		"no such hugepages":                {single(), "burstable memory=1Gi hugepages-1Gi=1Gi", "OutOfhugepages-1Gi"},
		"a resource of the cluster":        {single(), "burstable example.com/licence=1", "@"},
		"containers on their own zones":    {single(), "cpu=6 memory=1Gi; cpu=6 memory=1Gi", "2-7@0; 8-13@1"},
		"the pod scope adds them up":       {wholePod(), "cpu=6 memory=1Gi; cpu=6 memory=1Gi", "TopologyAffinityError"},
		"an init container is not added":   {wholePod(), "init cpu=6 memory=6Gi; cpu=6 memory=6Gi", "2-7@0; 2-7@0"},
		"a sidecar is":                     {wholePod(), "sidecar cpu=2 memory=1Gi; cpu=6 memory=1Gi", "8-9@1; 10-15@1"},
		"tied to an init container's zone": {single(), "init cpu=1 memory=1Gi; cpu=8 memory=1Gi", "TopologyAffinityError"},
		"half a core":                      {single().withFullCores(), "cpu=3 memory=1Gi", "SMTAlignmentError"},
		"no reuse of whole cores": {
			machine(1, 8, node.SingleNUMANode, node.PodScope).withFullCores(), "init cpu=4 memory=1Gi; cpu=4 memory=1Gi",
			"SMTAlignmentError",
		},
		"a device on both zones, or none": {edited(single(), addOddDevices), "cpu=8 memory=1Gi dual=1 zoneless=1", "8-15@1 dev@0-1 dev@"},
		"too few devices without a zone":  {edited(single(), addOddDevices), "burstable zoneless=2", "UnexpectedAdmissionError"},
		"restricted, all as wide":         {restricted(), "cpu=16 memory=12Gi", "8-23@1-2"},
		"restricted, one narrower":        {restricted(), "cpu=12 memory=1Gi", "TopologyAffinityError"},
		"a group refuses a single zone": {
			machine(2, 8, node.Restricted, node.ContainerScope).with("cpu=10 memory=10Gi"), "cpu=1 memory=1Gi",
			"TopologyAffinityError",
		},
		"the closest pair": {edited(restricted(), func(n *node.Inventory) {
			n.Policy.TopologyOptions = map[string]string{node.PreferClosestOption: "true"}
			n.Distances = []node.PerZone{0: {10, 32, 32, 32}, 1: {32, 10, 32, 12}, 2: {32, 32, 10, 32}, 3: {32, 12, 32, 10}}
		}), "cpu=16 memory=12Gi", "8-15,24-31@1,3"},
		"best-effort spans":             {bestEffort(), "cpu=12 memory=1Gi", "2-5,8-15@0-1"},
		"but not over a zone in use":    {bestEffort().with("cpu=1 memory=1Gi"), "cpu=12 memory=1Gi", "2-13@0"},
		"none leaves devices to chance": {machine(2, 8, node.TopologyNone, node.ContainerScope), "cpu=2 memory=1Gi nic=1", "2-3@0 dev@0-1?"},
		"a manager that is off":         {edited(single(), func(n *node.Inventory) { n.PinsCPUs = false }), "cpu=12 memory=1Gi", "@0"},
		"a policy that is not known": {
			machine(2, 8, "", node.PodScope), "cpu=12 memory=1Gi", "2-5,8-15@0-1 | 2-5,8-15@0 | TopologyAffinityError",
		},
		"34 zones":                         {machine(34, 8, node.SingleNUMANode, node.PodScope), "cpu=9 memory=1Gi", "TopologyAffinityError"},
		"34 zones, of which it needs half": {machine(34, 8, node.Restricted, node.PodScope), "cpu=136 memory=1Gi", "TopologyAffinityError"},
		"34 zones, two with CPUs": {edited(machine(34, 8, node.BestEffort, node.PodScope), func(n *node.Inventory) { n.CPUs = n.CPUs[:16] }),
			"cpu=12 memory=1Gi nic=1", "2-5,8-15@0-1 dev@0-1?"},
	} {
		if got := spell(c.node.Admit(podOf(c.pod))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestChanceThatDecidesTheVerdictIsSaid(t *testing.T) {
	// The first container gets either the NIC on zone 0 alone, or the one that the second needs on zone 1.
	n := machine(2, 8, node.SingleNUMANode, node.ContainerScope).edited(func(n *node.Inventory) {
		n.Devices = []node.DeviceKind{devicesOn(nodetest.NIC, 1, 0), devicesOn(nodetest.NIC, 1, 0, 1)}
	})
	answer := n.Admit(podOf("cpu=2 memory=1Gi nic=1; cpu=8 memory=1Gi nic=1"))
	if answer.Verdict != Uncertain || len(answer.DependsOn) != 1 || spell(answer) != "2-3@0 dev@0; 8-15@1 dev@0-1 | TopologyAffinityError" {
		t.Errorf("%s: %+v", spell(answer), answer)
	}
}

func TestRequestsOfAPod(t *testing.T) {
	pod := podOf("sidecar cpu=1; init cpu=4 memory=1Gi; sidecar cpu=2; cpu=1 memory=2Gi")
	pod.Overhead = []node.Request{{Name: corev1.ResourceCPU, Count: 250}}
	if requests := pod.Requests(); node.AmountOf(requests, corev1.ResourceCPU) != 5250 ||
		node.AmountOf(requests, corev1.ResourceMemory) != 2*nodetest.Gi {
		t.Error(requests)
	}
	pod.PodLevel = []node.Request{{Name: corev1.ResourceCPU, Count: 8000}}
	n := machine(2, 8, node.SingleNUMANode, node.PodScope)
	if node.AmountOf(pod.Requests(), corev1.ResourceCPU) != 8250 || n.Aligns(pod) || len(n.Caveats(pod)) != 1 {
		t.Error(pod.Requests(), n.Caveats(pod))
	}
}
