package consumer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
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

func write(profile Profile, report *accounting.Report) *v1alpha2.NodeResourceTopology {
	content := profile.Object(report).Content
	return &v1alpha2.NodeResourceTopology{Attributes: content.Attributes, Zones: content.Zones}
}

func TestAmountsReadBackAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		report := reportOf(randomReading(random))
		stored := Read(write(plugins, report))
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
		want, got := report.Inventory.Vacancy(nil), inventory.Vacancy(nil)
		if diff := cmp.Diff(want.UsableCPUs, got.UsableCPUs) + cmp.Diff(want.Memory, got.Memory); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
	}
}
