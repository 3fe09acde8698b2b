package admission

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

func TestCPUOptions(t *testing.T) {
	under := func(policy node.TopologyPolicy, options ...string) *Node {
		return machine(4, 8, policy, node.ContainerScope).ofSockets().withOptions(options...)
	}
	for name, c := range map[string]struct {
		node      *Node
		pod, want string
	}{
		"packed":                      {under(node.Restricted), "cpu=10", "2-3,8-15@"},
		"evenly across zones":         {under(node.Restricted, node.AcrossZonesOption), "cpu=10", "1-5,8-12@"},
		"the rest evens them out":     {under(node.Restricted, node.AcrossZonesOption), "cpu=11", "1-5,8-13@"},
		"evenly in whole cores":       {under(node.Restricted, node.AcrossZonesOption, node.FullPCPUsOnlyOption), "cpu=10", "2-5,8-13@"},
		"one zone stays one":          {under(node.Restricted, node.AcrossZonesOption), "cpu=6", "2-7@"},
		"a device on two zones":       {under(node.Restricted), "cpu=2 nic=4", "TopologyAffinityError"},
		"is in one socket":            {under(node.Restricted, node.AlignBySocketOption), "cpu=2 nic=4", "2-3@ dev@0-1"},
		"but not in two":              {under(node.Restricted, node.AlignBySocketOption), "cpu=2 nic=6", "TopologyAffinityError"},
		"no whole cores first":        {under(node.SingleNUMANode, node.AcrossCoresOption), "cpu=2", "1-2@"},
		"a whole cache":               {under(node.SingleNUMANode, node.AlignByCacheOption), "cpu=4", "4-7@"},
		"an odd part of one":          {under(node.SingleNUMANode, node.AlignByCacheOption).with("cpu=2"), "cpu=3", "1-3@"},
		"reserved CPUs kept strictly": {under(node.SingleNUMANode, node.StrictReservationOption), "cpu=4", "2-5@"},
	} {
		if got := spell(c.node.Admit(podOf(c.pod))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUnknownOptionMakesUncertainWhereItCouldMatter(t *testing.T) {
	forCPUs := machine(2, 8, node.SingleNUMANode, node.ContainerScope).withOptions("new-option")
	forZones := machine(2, 8, node.Restricted, node.ContainerScope).edited(func(inv *node.Inventory) {
		inv.Policy.TopologyOptions = map[string]string{"new-option": "most-allocated"}
		inv.Policy.CPUOptions = map[string]string{"switched-off": "false"}
	})
	for pod, want := range map[string][2]Verdict{
		"cpu=2 memory=1Gi":    {Uncertain, Uncertain},
		"cpu=9 memory=1Gi":    {Uncertain, Uncertain},
		"cpu=500m memory=1Gi": {Admitted, Uncertain},
		"burstable cpu=2":     {Admitted, Admitted},
		"cpu=16 memory=1Gi":   {Rejected, Rejected},
	} {
		if got := [2]Verdict{forCPUs.Admit(podOf(pod)).Verdict, forZones.Admit(podOf(pod)).Verdict}; got != want {
			t.Errorf("%s: got %v, want %v", pod, got, want)
		}
	}
}

func TestVersions(t *testing.T) {
	for name, c := range map[string]struct {
		node  *Node
		pod   string
		since node.KubeletVersion
		want  [2]Verdict
	}{
		"memory across a zone in use": {
			machine(2, 8, node.BestEffort, node.ContainerScope).with("cpu=1 memory=1Gi"), "cpu=1500m memory=9Gi", 32, [2]Verdict{Admitted, Rejected},
		},
		"hints of a device": {
			machine(2, 8, node.BestEffort, node.ContainerScope).with("cpu=1 memory=6Gi").edited(func(inv *node.Inventory) {
				inv.Devices = inv.Devices[:1]
			}),
			"cpu=2 memory=4Gi nic=1", 36, [2]Verdict{Admitted, Rejected},
		},
		"CPUs over all chosen zones": {
			machine(2, 8, node.BestEffort, node.ContainerScope).ofSockets().withOptions(node.AcrossZonesOption),
			"cpu=4 nic=4", 37, [2]Verdict{Admitted, Admitted},
		},
		"a name at zero": {
			machine(2, 8, node.BestEffort, node.ContainerScope).edited(func(inv *node.Inventory) {
				inv.Allocatable = append(inv.Allocatable, node.Request{Name: "example.com/gpu"})
			}), "burstable example.com/gpu=1", 35, [2]Verdict{Rejected, Uncertain},
		},
	} {
		ask := func(version node.KubeletVersion) Answer {
			return c.node.edited(func(inv *node.Inventory) { inv.Version = version }).Admit(podOf(c.pod))
		}
		before, after, unknown := ask(c.since-1), ask(c.since), ask(0)
		if got := [2]Verdict{before.Verdict, after.Verdict}; got != c.want || spell(before) == spell(after) {
			t.Errorf("%s: got %s, then %s", name, spell(before), spell(after))
		}
		if len(unknown.DependsOn) == 0 || (unknown.Verdict == Uncertain) != (c.want[0] != c.want[1]) {
			t.Errorf("%s: with no version: %+v", name, unknown)
		}
	}
}

func TestBestEffortHasAVerdictOnAnyMachine(t *testing.T) {
	// Only the upper zones have room, which the search through all sets of zones reaches too late.
	n := machine(40, 8, node.BestEffort, node.ContainerScope).edited(func(inv *node.Inventory) {
		for i := range inv.CPUs[:20*8] {
			inv.CPUs[i].Reserved = true
		}
	})
	for pod, want := range map[string]Verdict{"cpu=100 memory=1Gi nic=9": Admitted,
		"cpu=100 memory=1Gi nic=81": Rejected, "cpu=161 memory=1Gi": Rejected} {
		if answer := n.Admit(podOf(pod)); answer.Verdict != want || n.Judge(podOf(pod)).Verdict != want || len(answer.Placements) > 0 {
			t.Errorf("%s: %+v", pod, answer)
		}
	}
}

func TestResizedPodIsChargedWhatItHas(t *testing.T) {
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "a", Resources: corev1.ResourceRequirements{Requests: listOf("cpu=9 memory=1Gi")}}},
		},
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{
			Name: "a", AllocatedResources: listOf("cpu=2 memory=1Gi"),
			Resources: &corev1.ResourceRequirements{Requests: listOf("cpu=1 memory=3Gi")},
		},
	}
	want := []node.Request{{Name: "cpu", Count: 2000}, {Name: "memory", Count: 3 * nodetest.Gi}, {Name: "pods", Count: 1}}
	if got := new(node.TrimPod(pod)).Requests(); !slices.Equal(got, want) {
		t.Error(got)
	}
}
