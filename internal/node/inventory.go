package node

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Inventory is what a node has, and which pod holds what. The object, the pods' annotations and the model of admission
// all read it. Once built it is never modified, so any number of goroutines may share it.
type Inventory struct {
	Policy  Policy
	Version KubeletVersion
	Managers
	// Distances has a row for each zone id up to the highest. That of a gap in the ids is nil.
	Distances []PerZone
	// CPUs are in order of zone, core and id.
	CPUs []CPU
	// KnowsCaches is false unless the kubelet aligns by uncore cache, and sysfs has told them.
	KnowsCaches bool
	Memory      []MemoryKind
	Devices     []DeviceKind
	// MemoryGroups has the memory group of each zone where that is not the one that the pods' blocks imply. This happens
	// because a group can outlive the pod that set it.
	MemoryGroups map[int]ZoneSet
	// Allocatable is the Node's status.allocatable. It is empty if that is not known.
	Allocatable  []Request
	AssignedPods []AssignedPod
}

// CPU is one logical CPU. The fields are small because a cluster has a million of them.
type CPU struct {
	// Cores, uncore caches and sockets are numbered from 0 without gaps, in the kubelet's order.
	ID, Core, Cache, Socket, Zone int32
	// A Reserved CPU is not allocatable. A Leaked one is, but the CPU manager has lost track of it.
	Reserved, Leaked bool
	// Unusable tells that the kubelet never hands the CPU out: it is reserved or leaked or, under full-pcpus-only, the
	// sibling of a reserved CPU.
	Unusable bool
}

// MemoryKind is what each zone may give of memory, or of one size of hugepages.
// While the memory manager is off, that is all that the zone has.
type MemoryKind struct {
	Resource    corev1.ResourceName
	Allocatable PerZone
}

// DeviceKind counts the devices of one resource that are on the same zones, or on none. The kubelet treats them alike.
type DeviceKind struct {
	Resource corev1.ResourceName
	Zones    ZoneSet
	// Total includes the unhealthy devices that are known.
	Total, Healthy int64
	// IsStray tells that the plugin names only zones which the machine lacks. Such devices can never be aligned.
	IsStray bool
}

// AssignedPod is a live pod on the node. The zero AssignedPod requests and holds nothing.
type AssignedPod struct {
	// Name is empty if it is not known which pod holds the share. Pod is nil for a pod that the API does not show.
	Name PodName
	Pod  *Pod
	Share
}

// Share is what a pod or a container holds.
type Share struct {
	// CPUs has indexes into Inventory.CPUs, in ascending order.
	CPUs    []int
	Memory  []MemoryShare
	Devices []DeviceShare
}

// MemoryShare is a block of memory or hugepages. For a block on several zones, Bytes is the total.
type MemoryShare struct {
	// Kind is an index into Inventory.Memory.
	Kind  int
	Zones ZoneSet
	Bytes int64
}

// DeviceShare is a number of devices.
type DeviceShare struct {
	// Kind is an index into Inventory.Devices.
	Kind int
	// Held counts all that the pod has. Taken counts those that would be free without it, so it leaves out unhealthy
	// devices, and those that another pod is charged for.
	Held, Taken int64
}

// IsZone tells whether the machine has a zone of this id that the kubelet can use.
func (inv *Inventory) IsZone(id int) bool {
	return id >= 0 && id < len(inv.Distances) && inv.Distances[id] != nil
}

// NewPerZone returns zero for each zone.
func (inv *Inventory) NewPerZone() PerZone {
	return make(PerZone, len(inv.Distances))
}

// MemoryKindOf returns the index of a resource in Memory, or -1.
func (inv *Inventory) MemoryKindOf(name corev1.ResourceName) int {
	return slices.IndexFunc(inv.Memory, func(kind MemoryKind) bool { return kind.Resource == name })
}

// ZoneOfCPU returns NoZone for an id that no zone has.
func (inv *Inventory) ZoneOfCPU(id int) int {
	if i := slices.IndexFunc(inv.CPUs, func(cpu CPU) bool { return int(cpu.ID) == id }); i >= 0 {
		return int(inv.CPUs[i].Zone)
	}
	return NoZone
}

// SetMemory sets what a zone may give of memory or of one size of hugepages. It is for building an inventory.
func (inv *Inventory) SetMemory(name corev1.ResourceName, zone int, bytes int64) {
	if bytes <= 0 || !inv.IsZone(zone) || !IsMemory(name) {
		return
	}
	if inv.MemoryKindOf(name) < 0 {
		inv.Memory = append(inv.Memory, MemoryKind{name, inv.NewPerZone()})
	}
	inv.Memory[inv.MemoryKindOf(name)].Allocatable[zone] = min(bytes, MaxAmount)
}

// SetCPUs sorts and numbers the CPUs of an inventory that is being built, and whose Policy is set. Each CPU's Core must
// be the lowest id among its siblings.
func (inv *Inventory) SetCPUs(cpus []CPU) {
	slices.SortFunc(cpus, func(a, b CPU) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Core, b.Core), cmp.Compare(a.ID, b.ID))
	})
	renumber(cpus, func(cpu *CPU) *int32 { return &cpu.Core })
	renumber(cpus, func(cpu *CPU) *int32 { return &cpu.Cache })
	renumber(cpus, func(cpu *CPU) *int32 { return &cpu.Socket })
	isSpoiled := make([]bool, len(cpus))
	for _, cpu := range cpus {
		if cpu.Reserved && inv.Policy.FullPCPUsOnly() {
			isSpoiled[cpu.Core] = true
		}
	}
	for i, cpu := range cpus {
		cpus[i].Unusable = cpu.Reserved || cpu.Leaked || isSpoiled[cpu.Core]
	}
	inv.CPUs = cpus
}

// renumber closes the gaps between the values of one field, and keeps their order.
func renumber(cpus []CPU, field func(*CPU) *int32) {
	values := make([]int32, len(cpus))
	for i := range cpus {
		values[i] = *field(&cpus[i])
	}
	slices.Sort(values)
	values = slices.Compact(values)
	for i := range cpus {
		rank, _ := slices.BinarySearch(values, *field(&cpus[i]))
		*field(&cpus[i]) = int32(rank)
	}
}

// ThreadsPerCore returns the number that the kubelet uses. On a hybrid processor that is the mean, rounded down.
func (inv *Inventory) ThreadsPerCore() int {
	cores := 1
	for _, cpu := range inv.CPUs {
		cores = max(cores, int(cpu.Core)+1)
	}
	return max(1, len(inv.CPUs)/cores)
}
