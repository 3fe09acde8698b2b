package accounting

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

type held = node.Resources

const running = corev1.PodRunning

func build(r *node.Reading, published ...node.ZoneDevice) *node.Report {
	return Build(ledger.Replay(r, ledger.History{}, published), Exclusions{})
}

func amounts(name corev1.ResourceName, capacity, allocatable, available int64) node.Amounts {
	return node.Amounts{Name: name, Capacity: capacity, Allocatable: allocatable, Available: available}
}

func expectAmounts(t *testing.T, report *node.Report, zone int, want node.Amounts) {
	t.Helper()
	if resources := report.Zones[zone].Resources; !slices.Contains(resources, want) {
		t.Errorf("zone %d has %v, want %v", zone, resources, want)
	}
}

func TestFinishedPodHoldsNothing(t *testing.T) {
	r := nodetest.Idle(0, 1)
	nodetest.AddPod(r, "app", running, held{CPUs: []int{2, 3}, Memory: nodetest.Memory(nodetest.Gi, 0)})
	nodetest.AddPod(r, "job", corev1.PodSucceeded, held{CPUs: []int{2, 3}, Memory: nodetest.Memory(nodetest.Gi, 0)})
	for _, listed := range [][]node.PodResources{r.Listed, r.Listed[:1]} {
		r.Listed = listed
		report := build(r)
		expectAmounts(t, report, 0, amounts("cpu", 4, 3, 1))
		expectAmounts(t, report, 0, amounts("memory", 9*nodetest.Gi, 8*nodetest.Gi, 7*nodetest.Gi))
	}
}

func TestCPUsAreASetDifference(t *testing.T) {
	r := nodetest.Idle(0, 1)
	// CPU 0 is not allocatable, 3 is named twice, and 99 and -1 do not exist.
	nodetest.AddPod(r, "mixed", running, held{CPUs: []int{-1, 0, 2, 3, 99}}, held{CPUs: []int{3}}, held{})
	expectAmounts(t, build(r), 0, amounts("cpu", 4, 3, 1))
}

func TestSpanningBlockFillsZonesInOrderAfterSingleOnes(t *testing.T) {
	r := nodetest.Idle(0, 1, 2)
	nodetest.AddPod(r, "big", running, held{Memory: nodetest.Memory(9*nodetest.Gi, 0, 1)})
	report := build(r)
	expectAmounts(t, report, 0, amounts("memory", 9*nodetest.Gi, 8*nodetest.Gi, 0))
	expectAmounts(t, report, 1, amounts("memory", 9*nodetest.Gi, 8*nodetest.Gi, 7*nodetest.Gi))
	for id, want := range [][]int{{0, 1}, {0, 1}, nil} {
		if got := report.Zones[id].MemoryGroup; !slices.Equal(got, want) {
			t.Errorf("zone %d is in the memory group %v", id, got)
		}
	}
	nodetest.AddPod(r, "small", running, held{Memory: nodetest.Memory(2*nodetest.Gi, 0)})
	expectAmounts(t, build(r), 1, amounts("memory", 9*nodetest.Gi, 8*nodetest.Gi, 5*nodetest.Gi))
}

func TestAmountsStayInOrderWhateverTheKubeletSays(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.Memory = append(nodetest.Memory(math.MaxInt64, 0), nodetest.Memory(math.MaxInt64, 0)...)
	nodetest.AddPod(r, "greedy", running, held{Memory: nodetest.Memory(math.MaxInt64, 0)}, held{Memory: nodetest.Memory(math.MaxInt64, 0)})
	expectAmounts(t, build(r), 0, amounts("memory", 9*nodetest.Gi, 9*nodetest.Gi, 0))
}

func TestPodLevelAllocationCountsOnce(t *testing.T) {
	r := nodetest.Idle(0, 1)
	_, listed := nodetest.AddPod(r, "shared", running, held{CPUs: []int{4}, Memory: nodetest.Memory(nodetest.Gi, 1)})
	listed.Shared = held{CPUs: []int{4, 5, 6}, Memory: nodetest.Memory(3*nodetest.Gi, 1)}
	report := build(r)
	expectAmounts(t, report, 1, amounts("cpu", 4, 4, 1))
	expectAmounts(t, report, 1, amounts("memory", 9*nodetest.Gi, 8*nodetest.Gi, 5*nodetest.Gi))
}

func TestDevices(t *testing.T) {
	for name, c := range map[string]struct {
		allocatable, held node.Devices
		published         []node.ZoneDevice
		zone1             node.Amounts
		warnings          int
	}{
		"unhealthy and in use": {
			allocatable: nodetest.NICs(1, "a"), held: nodetest.NICs(1, "b"), zone1: amounts(nodetest.NIC, 2, 1, 1),
		},
		"on two zones": {
			allocatable: nodetest.NICs(0, "a").Union(nodetest.NICs(1, "a", "b")), held: nodetest.NICs(0, "a"),
			zone1: amounts(nodetest.NIC, 2, 2, 1),
		},
		"named twice": {
			allocatable: nodetest.NICs(1, "a", "a", "b"), held: nodetest.NICs(1, "a", "a"), zone1: amounts(nodetest.NIC, 2, 2, 1),
		},
		"plugin gone": {
			published: []node.ZoneDevice{{Zone: 1, Resource: nodetest.NIC}, {Zone: 7, Resource: nodetest.NIC}},
			zone1:     amounts(nodetest.NIC, 0, 0, 0),
		},
		"beside one with no zone": {
			allocatable: nodetest.NICs(1, "a").Union(nodetest.NICs(node.NoZone, "b")), zone1: amounts(nodetest.NIC, 1, 1, 1),
		},
		"beside some on zone -1": {
			allocatable: nodetest.NICs(1, "a").Union(nodetest.NICs(-1, "b", "c")), zone1: amounts(nodetest.NIC, 1, 1, 1),
			warnings: 1,
		},
		"beside one on a false zone": {
			allocatable: nodetest.NICs(1, "a").Union(nodetest.NICs(5, "b")), held: nodetest.NICs(5, "b"),
			zone1: amounts(nodetest.NIC, 1, 1, 1), warnings: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := nodetest.Idle(0, 1)
			r.Allocatable.Devices = c.allocatable
			r.Allocatable.Sort()
			nodetest.AddPod(r, "app", running, held{Devices: c.held})
			report := build(r, c.published...)
			expectAmounts(t, report, 1, c.zone1)
			if len(report.Warnings) != c.warnings {
				t.Errorf("warnings %q", report.Warnings)
			}
		})
	}
}

func TestManagerThatIsOffOffersEverything(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable, r.Policy.CPU, r.Policy.Memory = held{}, node.CPUNone, node.MemoryNone
	r.Machine.Zones[1].HugePages = []node.HugePages{{PageBytes: nodetest.Gi, Count: 2}}
	report := build(r)
	expectAmounts(t, report, 0, amounts("cpu", 4, 4, 4))
	expectAmounts(t, report, 0, amounts("memory", 9*nodetest.Gi, 9*nodetest.Gi, 9*nodetest.Gi))
	expectAmounts(t, report, 1, amounts("hugepages-1Gi", 2*nodetest.Gi, 2*nodetest.Gi, 2*nodetest.Gi))
	if got := report.Zones[0].Resources; len(got) != 2 {
		t.Errorf("a zone without hugepages lists %v", got)
	}
}

func TestGapsAreFilledAndHighZonesLeftOut(t *testing.T) {
	report := build(nodetest.Idle(0, 8, 250, 251, 255))
	if len(report.Zones) != 9 || report.Zones[4].Resources != nil || !slices.Equal(report.Inventory.Distances[8], node.PerZone{0: 21, 8: 10}) {
		t.Fatalf("%+v", report.Zones)
	}
	expectAmounts(t, report, 8, amounts("cpu", 4, 4, 4))
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "250-251,255") {
		t.Errorf("warnings %q", report.Warnings)
	}
}

func TestInitContainersAreChargedOrNamed(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.Devices = nodetest.NICs(0, "a", "b")
	pod, _ := nodetest.AddPod(r, "init", running, held{CPUs: []int{1}})
	pod.Containers = append(pod.Containers, node.Container{Name: "setup", Role: node.Init, MilliCPU: 1000})
	if report := build(r); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "ns/init") {
		t.Errorf("warnings %q", report.Warnings)
	}

	r.State = node.State{Read: []node.StateFile{node.CPUFile}, Pods: map[types.UID][]node.ContainerResources{
		"init": {{Name: "a", Resources: held{CPUs: []int{1}}}, {Name: "setup", Resources: held{CPUs: []int{2}, Devices: nodetest.NICs(0, "a")}}},
		"dead": {{Name: "setup", Resources: held{CPUs: []int{4}}}},
	}}
	report := build(r)
	expectAmounts(t, report, 0, amounts("cpu", 4, 3, 1))
	expectAmounts(t, report, 0, amounts(nodetest.NIC, 2, 2, 1))
	expectAmounts(t, report, 1, amounts("cpu", 4, 4, 4))
	if report.Warnings != nil {
		t.Errorf("warnings %q", report.Warnings)
	}
}

func TestExcludedPodsAndResourcesAreLeftOut(t *testing.T) {
	r := nodetest.Idle(0, 1)
	nodetest.AddPod(r, "agent-1", running, held{CPUs: []int{4}})
	nodetest.AddPod(r, "app", running, held{CPUs: []int{5}})
	report := Build(ledger.New().Update(r), Exclusions{
		ExcludedPods: []PodPattern{{"n*", "agent-*"}}, ExcludedResources: []corev1.ResourceName{"memory"},
	})
	expectAmounts(t, report, 1, amounts("cpu", 4, 4, 3))
	if report.Offers("memory") {
		t.Error("memory is listed")
	}
	expectAmounts(t, Build(ledger.New().Update(r), Exclusions{Namespace: "other"}), 1, amounts("cpu", 4, 4, 4))
}

func TestSiblingsOfReservedCPUsAreNotAvailableUnderFullPCPUsOnly(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.CPUs = []int{1, 3, 5, 6, 7}
	expectAmounts(t, build(r), 0, amounts("cpu", 4, 2, 2))
	r.Policy.CPUOptions = map[string]string{"full-pcpus-only": "true"}
	expectAmounts(t, build(r), 0, amounts("cpu", 4, 2, 0))
	expectAmounts(t, build(r), 1, amounts("cpu", 4, 3, 2))
}

func TestLeakedCPUsAreNotAvailableAndAWarningGivesTheRemedy(t *testing.T) {
	r, books := nodetest.Idle(0, 1), ledger.New()
	r.State.UnleakedCPUs = []int{0, 1, 2, 3, 6, 7}
	if report := Build(books.Update(r), Exclusions{}); report.Warnings != nil {
		t.Errorf("a leak of a moment gives %q", report.Warnings)
	}
	r.At = r.At.Add(node.OverdueAfter)
	report := Build(books.Update(r), Exclusions{})
	expectAmounts(t, report, 1, amounts("cpu", 4, 4, 2))
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "CPUs 4-5") ||
		!strings.Contains(report.Warnings[0], "cpu_manager_state") {
		t.Errorf("warnings %q", report.Warnings)
	}
}

func TestNameLeavesTheZonesWhenItsPluginDropsTheTopology(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.Devices = nodetest.NICs(node.NoZone, "a", "b")
	nodetest.AddPod(r, "old", running, held{Devices: nodetest.NICs(1, "a")})
	if report := build(r, node.ZoneDevice{Zone: 0, Resource: nodetest.NIC}); report.Offers(nodetest.NIC) {
		t.Errorf("zones %v", report.Zones)
	}
}

func TestNextReportEqualsAFreshOne(t *testing.T) {
	for name, change := range map[string]func(*node.Reading){
		"a pod":           func(r *node.Reading) { nodetest.AddPod(r, "app", running, held{CPUs: []int{2}}) },
		"allocatable":     func(r *node.Reading) { r.Allocatable.CPUs = r.Allocatable.CPUs[1:] },
		"a leak":          func(r *node.Reading) { r.State.UnleakedCPUs = []int{0, 1} },
		"an option":       func(r *node.Reading) { r.Policy.CPUOptions = map[string]string{node.FullPCPUsOnlyOption: "true"} },
		"an offline CPU":  func(r *node.Reading) { r.Machine.Zones[1].CPUs = r.Machine.Zones[1].CPUs[1:] },
		"other siblings":  func(r *node.Reading) { r.Machine.Cores = []node.Core{{CPUs: []int{0, 3}}} },
		"the CPU manager": func(r *node.Reading) { r.Policy.CPU, r.Allocatable.CPUs = node.CPUNone, nil },
	} {
		t.Run(name, func(t *testing.T) {
			reading := func() *node.Reading {
				r := nodetest.Idle(0, 1)
				r.Policy.CPU = node.CPUStatic
				r.Machine.Cores = []node.Core{{CPUs: []int{0, 1}}}
				return r
			}
			var builder Builder
			last := builder.Next(ledger.Replay(reading(), ledger.History{}, nil), Exclusions{})
			changed := reading()
			change(changed)
			statement := ledger.Replay(changed, ledger.History{}, nil)
			got, want := builder.Next(statement, Exclusions{}), Build(statement, Exclusions{})
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got.Inventory, want.Inventory)
			}
			if reflect.DeepEqual(got.Inventory.CPUs, last.Inventory.CPUs) != (name == "a pod") {
				t.Errorf("the CPUs were %+v, and are %+v", last.Inventory.CPUs, got.Inventory.CPUs)
			}
		})
	}
}
