package nrt

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// randomReading has gaps in its zone ids, options, unhealthy devices, and memory and devices that span zones.
func randomReading(random *rand.Rand) *node.Reading {
	ids := random.Perm(12)[:1+random.IntN(5)]
	slices.Sort(ids)
	r := nodetest.Idle(ids...)
	r.Policy = node.Policy{
		Topology: []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.BestEffort}[random.IntN(3)],
		Scope:    node.PodScope, CPU: node.CPUStatic, Memory: node.MemoryStatic,
		CPUOptions: map[string]string{node.FullPCPUsOnlyOption: fmt.Sprint(random.IntN(2) == 0)},
	}
	r.KubeletVersion = node.KubeletVersion(30 + random.IntN(8))
	if random.IntN(2) == 0 {
		r.Policy.CPUOptions[node.AlignByCacheOption] = "true"
	}
	for i := range r.Machine.Cores {
		r.Machine.Cores[i].Socket = i / 4
		r.Machine.Cores[i].Cache = new(i + random.IntN(2))
	}
	r.Allocatable.Devices = nodetest.NICs([]int{node.NoZone, -1}[random.IntN(2)], "odd")
	someZones := func() []int {
		first := random.IntN(len(ids))
		return ids[first:min(len(ids), first+1+random.IntN(4)/3)]
	}
	cpus := random.Perm(4*len(ids) - 1)
	for i := range random.IntN(8) {
		holding := held{Memory: nodetest.Memory(1<<random.IntN(20)*random.Int64N(4000), someZones()...)}
		for len(cpus) > 0 && random.IntN(3) > 0 {
			holding.CPUs = append(holding.CPUs, cpus[0]+1)
			cpus = cpus[1:]
		}
		var nic node.Devices
		for _, zone := range someZones() {
			nic = nic.Union(nodetest.NICs(zone, fmt.Sprint(i)))
		}
		if random.IntN(2) == 0 {
			holding.Devices = nic
		}
		if random.IntN(5) > 0 {
			r.Allocatable.Devices = r.Allocatable.Devices.Union(nic)
		}
		holding.Sort()
		nodetest.AddPod(r, fmt.Sprint("pod-", i), running, holding)
	}
	return r
}

func write(profile Profile, report *node.Report) *v1alpha2.NodeResourceTopology {
	content := profile.Object(report).Content
	return &v1alpha2.NodeResourceTopology{Attributes: content.Attributes, Zones: content.Zones}
}

func TestAmountsReadBackAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		report := reportOf(randomReading(random))
		// This is the object as releases before the inventory wrote it.
		object := write(plugins, report)
		object.Attributes = slices.DeleteFunc(object.Attributes, func(a v1alpha2.AttributeInfo) bool { return a.Name == InventoryAttribute })
		stored := Read(object)
		inventory := stored.Inventory(nil, nil)
		if diff := cmp.Diff(report.Reading.Policy, stored.Policy) + cmp.Diff(report.Inventory.Distances, inventory.Distances); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
		if stored.Fingerprint != plugins.sign(report).Value || len(stored.Zones) != len(report.Reading.Machine.Zones) {
			t.Fatalf("round %d: %+v", round, stored)
		}
		for _, zone := range stored.Zones {
			if diff := cmp.Diff(report.Zones[zone.ID].Resources, zone.Resources); diff != "" {
				t.Fatalf("round %d, %s: %s", round, zone.Name, diff)
			}
		}
		want, got := report.Inventory.Free(nil), inventory.Free(nil)
		if diff := cmp.Diff(want.UsableCPUs, got.UsableCPUs) + cmp.Diff(want.Memory, got.Memory); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
	}
}

func podsOf(r *node.Reading) (pods []*node.Pod) {
	for i := range r.PodObjects {
		pods = append(pods, &r.PodObjects[i])
	}
	return pods
}

func TestInventoryReadsBackAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	alike := cmp.Options{
		cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(node.AssignedPod{}, "Pod"),
		cmpopts.SortSlices(func(a, b node.AssignedPod) bool { return a.Name.Compare(b.Name) < 0 }),
	}
	for round := range 300 {
		r := randomReading(random)
		// Neither the scheduler's shape nor the operator's exclusions hide anything from the kubelet.
		profile := []Profile{plugins, {Scheduler: KAI}}[round%2]
		exclusions := accounting.Exclusions{
			ExcludedPods: []accounting.PodPattern{{Namespace: "*", Name: "pod-1"}}, ExcludedResources: []corev1.ResourceName{"memory"},
		}
		report := accounting.Build(ledger.New().Update(r), exclusions)
		stored := Read(write(profile, report))
		if diff := cmp.Diff(report.Inventory, stored.Inventory(nil, podsOf(r)), alike); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
		// What a pod holds stays taken when its Pod object is gone.
		want, got := report.Inventory.Free(nil), stored.Inventory(nil, nil).Free(nil)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(node.FreeResources{})); diff != "" || stored.Departed(nil) != len(r.PodObjects) {
			t.Fatalf("round %d: %d departed; %s", round, stored.Departed(nil), diff)
		}
	}
}

func TestObjectAccountsForAPodOnceItIsAdmitted(t *testing.T) {
	r := nodetest.Idle(0, 1)
	nodetest.AddPod(r, "admitted", running, held{CPUs: []int{4}, Memory: nodetest.Memory(1, 1)})
	nodetest.AddPod(r, "half-admitted", corev1.PodPending, held{CPUs: []int{5}})
	nodetest.AddPod(r, "left", running, held{CPUs: []int{6}, Memory: nodetest.Memory(1, 1)})
	nodetest.AddPod(r, "rejected", corev1.PodFailed, held{})
	shared, _ := nodetest.AddPod(r, "shared", corev1.PodPending, held{})
	shared.Guaranteed = false
	all := slices.Clone(r.PodObjects)
	namesake := all[0]
	namesake.UID = "another"
	all = append(all, namesake)
	r.PodObjects = slices.Delete(r.PodObjects, 2, 3)

	stored := Read(write(plugins, reportOf(r)))
	var got []bool
	for i := range all {
		got = append(got, stored.AccountsFor(&all[i]))
	}
	if !slices.Equal(got, []bool{true, false, false, true, true, false}) {
		t.Error(got)
	}
}

func TestDamagedInventoryIsSafeToUse(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(3, 3)), 0
	for range 3000 {
		r := randomReading(random)
		object := write(Profile{}, reportOf(r))
		value := &object.Attributes[len(object.Attributes)-1].Value
		damaged := []byte(*value)
		damaged[random.IntN(len(damaged))] = "AB/+g0"[random.IntN(6)]
		*value = string(damaged[:len(damaged)-random.IntN(2)*random.IntN(5)])
		stored := Read(object)
		if !stored.NamesPods() {
			refused++
		}
		inventory := stored.Inventory(nil, podsOf(r))
		for i := range inventory.AssignedPods {
			inventory.Free(nil).Charges(i)
		}
	}
	if refused < 1000 || refused == 3000 {
		t.Errorf("%d were refused", refused)
	}
}

// The usual node of the benchmarks has 256 CPUs, 128 devices and 60 pods of two CPUs, each with its own size of memory.
func TestInventoryAddsAtMostHalfToTheUsualObject(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	r := nodetest.Idle(0, 1)
	r.Policy = node.Policy{Topology: node.SingleNUMANode, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryStatic}
	r.Machine.Cores, r.Allocatable = nil, held{}
	for zone := range 2 {
		r.Machine.Zones[zone].CPUs = nil
		r.Machine.Zones[zone].MemoryBytes = 256 * nodetest.Gi
		r.Allocatable.Memory = append(r.Allocatable.Memory, nodetest.Memory(255*nodetest.Gi, zone)...)
		for core := 64 * zone; core < 64*(zone+1); core++ {
			r.Machine.Cores = append(r.Machine.Cores, node.Core{Socket: zone, CPUs: []int{core, core + 128}})
			r.Machine.Zones[zone].CPUs = append(r.Machine.Zones[zone].CPUs, core, core+128)
			r.Allocatable.Devices = r.Allocatable.Devices.Union(nodetest.NICs(zone, fmt.Sprint(core)))
		}
		r.Allocatable.CPUs = append(r.Allocatable.CPUs, r.Machine.Zones[zone].CPUs[2:]...)
	}
	for i := range 60 {
		core := 2*i + 1
		holding := held{CPUs: []int{core, core + 128}, Memory: nodetest.Memory(1024*(100_000+random.Int64N(2_000_000)), core/64)}
		if i%2 == 0 {
			holding.Devices = nodetest.NICs(core/64, fmt.Sprint(core))
		}
		nodetest.AddPod(r, fmt.Sprintf("pinned-%02d", i), running, holding)
	}
	size := func(content nrtupdater.Content) int {
		const uid = "00000000-0000-0000-0000-000000000000"
		content.NodeUID = uid
		meta := metav1.ObjectMeta{Name: "worker-1", UID: uid, ResourceVersion: "1000", Generation: 1, CreationTimestamp: metav1.NewTime(r.At)}
		encoded, err := json.Marshal(content.Object(meta, nrtupdater.Stamp{Reason: nrtupdater.RTEUpdatePeriodic, ReadAt: r.At}))
		testfiles.Must(t, err)
		return len(encoded)
	}
	before := plugins.Object(reportOf(r)).Content
	before.Attributes = before.Attributes[:len(before.Attributes)-1]
	r.KubeletVersion = 34
	without, with := size(before), size(plugins.Object(reportOf(r)).Content)
	t.Logf("%d bytes without the inventory and the version, and %d with them", without, with)
	if 2*with > 3*without {
		t.Error("that is more than half again")
	}
}
