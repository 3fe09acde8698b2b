package accounting

import (
	"math"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

type held = node.Resources

const running = corev1.PodRunning

func TestFinishedPodIsHashedAndHoldsNothing(t *testing.T) {
	in := newInput(0, 1)
	in.addPod("app", running, held{CPUs: []int{2, 3}, Memory: memory(gi, 0)})
	in.addPod("job", corev1.PodSucceeded, held{CPUs: []int{2, 3}, Memory: memory(gi, 0)})
	for _, listed := range [][]node.PodResources{in.Reading.Listed, in.Reading.Listed[:1]} {
		in.Reading.Listed = listed
		report := Build(in)
		expectAmounts(t, report, 0, Resource{"cpu", 4, 3, 1})
		expectAmounts(t, report, 0, Resource{"memory", 9 * gi, 8 * gi, 7 * gi})
		expectHashed(t, report, "app", "job")
		if got := report.Placement.Metadata; !strings.Contains(got, "cc=2::nn=2::bn=0") {
			t.Errorf("placement %s", got)
		}
	}
}

func TestCPUsAreASetDifference(t *testing.T) {
	in := newInput(0, 1)
	// CPU 0 is not allocatable, 3 is named twice, and 99 and -1 do not exist.
	in.addPod("mixed", running, held{CPUs: []int{-1, 0, 2, 3, 99}}, held{CPUs: []int{3}}, held{})
	expectAmounts(t, Build(in), 0, Resource{"cpu", 4, 3, 1})
}

func TestSpanningBlockFillsZonesInOrderAfterSingleOnes(t *testing.T) {
	in := newInput(0, 1, 2)
	in.addPod("big", running, held{Memory: memory(9*gi, 0, 1)})
	report := Build(in)
	expectAmounts(t, report, 0, Resource{"memory", 9 * gi, 8 * gi, 0})
	expectAmounts(t, report, 1, Resource{"memory", 9 * gi, 8 * gi, 7 * gi})
	for id, want := range [][]int{{0, 1}, {0, 1}, nil} {
		if got := report.Zones[id].MemoryGroup; !slices.Equal(got, want) {
			t.Errorf("zone %d is in the memory group %v", id, got)
		}
	}
	in.addPod("small", running, held{Memory: memory(2*gi, 0)})
	expectAmounts(t, Build(in), 1, Resource{"memory", 9 * gi, 8 * gi, 5 * gi})
}

func TestAmountsStayInOrderWhateverTheKubeletSays(t *testing.T) {
	in := newInput(0, 1)
	in.Reading.Allocatable.Memory = append(memory(math.MaxInt64, 0), memory(math.MaxInt64, 0)...)
	in.addPod("greedy", running, held{Memory: memory(math.MaxInt64, 0)}, held{Memory: memory(math.MaxInt64, 0)})
	expectAmounts(t, Build(in), 0, Resource{"memory", 9 * gi, 9 * gi, 0})
}

func TestPodLevelAllocationCountsOnce(t *testing.T) {
	in := newInput(0, 1)
	_, listed := in.addPod("shared", running, held{CPUs: []int{4}, Memory: memory(gi, 1)})
	listed.Shared = held{CPUs: []int{4, 5, 6}, Memory: memory(3*gi, 1)}
	report := Build(in)
	expectAmounts(t, report, 1, Resource{"cpu", 4, 4, 1})
	expectAmounts(t, report, 1, Resource{"memory", 9 * gi, 8 * gi, 5 * gi})
}

func TestDevices(t *testing.T) {
	for name, c := range map[string]struct {
		allocatable, held []node.Device
		published         []ZoneDevice
		zone1             Resource
		warnings          int
	}{
		"unhealthy and in use":       {allocatable: nics(1, "a"), held: nics(1, "b"), zone1: Resource{nic, 2, 1, 1}},
		"on two zones":               {allocatable: append(nics(0, "a"), nics(1, "a", "b")...), held: nics(0, "a"), zone1: Resource{nic, 2, 2, 1}},
		"named twice":                {allocatable: nics(1, "a", "a", "b"), held: nics(1, "a", "a"), zone1: Resource{nic, 2, 2, 1}},
		"plugin gone":                {published: []ZoneDevice{{1, nic}, {7, nic}}, zone1: Resource{nic, 0, 0, 0}},
		"beside one with no zone":    {allocatable: append(nics(1, "a"), nics(node.NoZone, "b")...), zone1: Resource{nic, 1, 1, 1}},
		"beside some on zone -1":     {allocatable: append(nics(1, "a"), nics(-1, "b", "c")...), zone1: Resource{nic, 1, 1, 1}, warnings: 1},
		"beside one on a false zone": {allocatable: append(nics(1, "a"), nics(5, "b")...), held: nics(5, "b"), zone1: Resource{nic, 1, 1, 1}, warnings: 1},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInput(0, 1)
			in.Published, in.Reading.Allocatable.Devices = c.published, c.allocatable
			in.addPod("app", running, held{Devices: c.held})
			report := Build(in)
			expectAmounts(t, report, 1, c.zone1)
			if len(report.Warnings) != c.warnings {
				t.Errorf("warnings %q", report.Warnings)
			}
		})
	}
}

func TestPodThatHoldsNothingOnAZoneIsHashedAndHasNoPlacement(t *testing.T) {
	in := newInput(0, 1)
	in.Verdict.MemoryOff = true
	device, _ := in.addPod("device", running, held{Devices: nics(node.NoZone, "x")})
	device.Guaranteed, device.Containers[0].Extended = false, []node.Request{{Name: nic, Count: 1}}
	fraction, _ := in.addPod("fraction", running, held{})
	fraction.Containers[0].MilliCPU = 500
	report := Build(in)
	expectHashed(t, report, "device", "fraction")
	if report.Offers(nic) || report.Placement != nil {
		t.Errorf("zones %v, placement %v", report.Zones, report.Placement)
	}
}

func TestManagerThatIsOffOffersEverything(t *testing.T) {
	in := newInput(0, 1)
	in.Reading.Allocatable, in.Verdict.CPUOff, in.Verdict.MemoryOff = held{}, true, true
	in.Reading.Machine.Zones[1].HugePages = []node.HugePages{{PageBytes: gi, Count: 2}}
	report := Build(in)
	expectAmounts(t, report, 0, Resource{"cpu", 4, 4, 4})
	expectAmounts(t, report, 0, Resource{"memory", 9 * gi, 9 * gi, 9 * gi})
	expectAmounts(t, report, 1, Resource{"hugepages-1Gi", 2 * gi, 2 * gi, 2 * gi})
	if got := report.Zones[0].Resources; len(got) != 2 {
		t.Errorf("a zone without hugepages lists %v", got)
	}
}

func TestGapsAreFilledAndHighZonesLeftOut(t *testing.T) {
	report := Build(newInput(0, 8, 250, 251, 255))
	if len(report.Zones) != 9 || report.Zones[4].Resources != nil || !slices.Equal(report.Zones[8].Costs, []Cost{{0, 21}, {8, 10}}) {
		t.Fatalf("%+v", report.Zones)
	}
	expectAmounts(t, report, 8, Resource{"cpu", 4, 4, 4})
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "250-251,255") {
		t.Errorf("warnings %q", report.Warnings)
	}
}

func TestInitContainersAreChargedOrNamed(t *testing.T) {
	in := newInput(0, 1)
	in.Reading.Allocatable.Devices = nics(0, "a", "b")
	pod, _ := in.addPod("init", running, held{CPUs: []int{1}})
	pod.Containers = append(pod.Containers, node.Container{Name: "setup", Role: node.Init, MilliCPU: 1000})
	if report := Build(in); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "ns/init") || !NeedsState(in.Reading) {
		t.Errorf("warnings %q", report.Warnings)
	}

	in.Reading.State = node.State{Read: []node.StateFile{node.CPUFile}, Pods: map[types.UID][]node.ContainerResources{
		"init": {{Name: "setup", Resources: held{CPUs: []int{2}, Devices: nics(0, "a")}}},
		"dead": {{Name: "setup", Resources: held{CPUs: []int{4}}}},
	}}
	report := Build(in)
	expectAmounts(t, report, 0, Resource{"cpu", 4, 3, 1})
	expectAmounts(t, report, 0, Resource{nic, 2, 2, 1})
	expectAmounts(t, report, 1, Resource{"cpu", 4, 4, 4})
	if report.Warnings != nil {
		t.Errorf("warnings %q", report.Warnings)
	}
}

func TestLostPodStaysChargedAndSpoilsTheFingerprint(t *testing.T) {
	in := newInput(0, 1)
	in.addPod("lost", running, held{CPUs: []int{4, 5}})
	matching := Build(in).Fingerprint.Value
	in.Verdict.Lost, in.Reading.Listed = in.Reading.Listed, nil
	report := Build(in)
	expectAmounts(t, report, 1, Resource{"cpu", 4, 4, 2})
	if got := report.Fingerprint.Value; got == matching || got == fingerprint.Sign(nil) {
		t.Errorf("a scheduler could match %s", got)
	}
}

func TestExclusionsApplyToTheFingerprintOnlyWithoutPodObjects(t *testing.T) {
	in := newInput(0, 1)
	in.Settings.ExcludedPods, in.Settings.ExcludedResources = []PodPattern{{"n*", "agent-*"}}, []corev1.ResourceName{"memory"}
	in.addPod("agent-1", running, held{CPUs: []int{4}})
	in.addPod("app", running, held{CPUs: []int{5}})
	in.addPod("idle", running, held{})
	report := Build(in)
	expectAmounts(t, report, 1, Resource{"cpu", 4, 4, 3})
	expectHashed(t, report, "agent-1", "app", "idle")
	if report.Offers("memory") {
		t.Error("memory is listed")
	}

	in.Reading.HasObjects, in.Reading.Objects = false, nil
	expectHashed(t, Build(in), "app")
	in.Settings.Rule.Method = fingerprint.All
	expectHashed(t, Build(in), "app", "idle")
	in.Settings.Namespace = "other"
	expectHashed(t, Build(in))
}

func TestPlacementPrefersCPUsThenDevicesThenMemory(t *testing.T) {
	in := newInput(0, 1, 2, 3)
	in.addPod("app", running,
		held{CPUs: []int{4}, Devices: nics(0, "a"), Memory: memory(gi, 0)},
		held{Devices: append(nics(node.NoZone, "b"), nics(2, "c")...), Memory: memory(gi, 0)},
		held{Memory: memory(gi, 3)})
	got := Build(in).Placement
	if !strings.HasSuffix(got.Metadata, "cc=3::nn=4::bn=1") || got.Vectors[0] != "" || len(got.Vectors[2]) != 1 || len(got.Vectors[3]) != 1 {
		t.Errorf("%+v", got)
	}
	in.Reading.Policy.Topology = "restricted"
	if got := Build(in).Placement; got != nil {
		t.Errorf("under another policy: %+v", got)
	}
}
