package node

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// twoZones has two cores and 8 bytes on each zone, and two devices on both. CPU 0 is reserved, under full-pcpus-only.
func twoZones(pods ...Share) *Inventory {
	inv := &Inventory{
		Policy:    Policy{CPUOptions: map[string]string{FullPCPUsOnlyOption: "true"}},
		Distances: []PerZone{{10, 20}, {20, 10}},
		Memory:    []MemoryKind{{"memory", PerZone{8, 8}}},
		Devices:   []DeviceKind{{Resource: "example.com/nic", Zones: ZonesOf(0, 1), Total: 2, Healthy: 2}},
	}
	var cpus []CPU
	for id := range int32(8) {
		cpus = append(cpus, CPU{ID: id, Core: id &^ 1, Zone: id / 4, Reserved: id == 0})
	}
	inv.SetCPUs(cpus)
	for _, share := range pods {
		inv.AssignedPods = append(inv.AssignedPods, AssignedPod{Share: share})
	}
	return inv
}

func TestFreeResources(t *testing.T) {
	inv := twoZones(
		Share{CPUs: []int{4, 5}, Memory: []MemoryShare{{Zones: ZonesOf(0, 1), Bytes: 7}}, Devices: []DeviceShare{{Held: 1, Taken: 1}}},
		Share{CPUs: []int{5}, Memory: []MemoryShare{{Zones: ZonesOf(0), Bytes: 3}}},
	)
	free := inv.Free(nil)
	// The reserved CPU's sibling is free and unusable, a CPU of two pods is taken once, and the single block comes first.
	got := []PerZone{free.CPUs, free.UsableCPUs, free.Memory[0], free.Devices}
	if diff := cmp.Diff([]PerZone{{3, 2}, {2, 2}, {0, 6}, {1}}, got); diff != "" {
		t.Error(diff)
	}
	want := []Charge{{0, "memory", 5}, {0, "example.com/nic", 1}, {1, "cpu", 2}, {1, "memory", 2}, {1, "example.com/nic", 1}}
	if diff := cmp.Diff(want, free.Charges(0)); diff != "" {
		t.Error(diff)
	}
	if rest := inv.Free(func(i int) bool { return i == 0 }); !slices.Equal(rest.Groups, []ZoneSet{ZonesOf(0), 0}) {
		t.Errorf("without the spanning block, the groups are %v", rest.Groups)
	}
}

func TestACloneSharesNothingThatAnAdmissionChanges(t *testing.T) {
	inv := twoZones()
	free := inv.Free(nil)
	clone := free.Clone()
	clone.TakeCPUs([]int{2})
	clone.TakeMemory(MemoryShare{Zones: ZonesOf(1), Bytes: 1})
	clone.Devices[0]--
	if diff := cmp.Diff(inv.Free(nil), free, cmp.AllowUnexported(FreeResources{})); diff != "" {
		t.Error(diff)
	}
}

func TestDevicesArePooledByTheirZones(t *testing.T) {
	const nic = "example.com/nic"
	got := PoolDevices([]Device{{nic, "b", 1}, {nic, "dual", 1}, {nic, "a", 1}}).Union(PoolDevices([]Device{{nic, "dual", 0}, {nic, "a", 1}}))
	if diff := cmp.Diff(Devices{{nic, []int{0, 1}, []string{"dual"}}, {nic, []int{1}, []string{"a", "b"}}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestZoneSetLeavesOutWhatIsNoZone(t *testing.T) {
	if set := ZonesOf(NoZone, -1, 0, 63, 64); !slices.Equal(set.IDs(), []int{0, 63}) || set.Has(NoZone) || set.End() != MaxZones {
		t.Error(set.IDs())
	}
}
