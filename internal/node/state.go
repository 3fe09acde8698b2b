package node

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// StateFile is a state file's path within the kubelet's directory.
type StateFile string

// The state files.
const (
	CPUFile    StateFile = "cpu_manager_state"
	MemoryFile StateFile = "memory_manager_state"
	DeviceFile StateFile = "device-plugins/kubelet_internal_checkpoint"
)

// State is what the state files say. The zero State has read no file.
type State struct {
	// Pods includes dead pods, whose entries linger.
	Pods Entries `json:"pods,omitempty"`
	// UnleakedCPUs are the CPUs that the CPU manager knows of: those in its defaultCpuSet or in an entry.
	// The kubelet never hands out any other. It is empty if the file does not tell.
	UnleakedCPUs []int `json:"unleakedCPUs,omitempty"`
	// MemoryZones is the memory manager's own view of each zone, in order of id.
	MemoryZones []MemoryZone `json:"memoryZones,omitempty"`
	// CPUPolicy and MemoryPolicy are the policies that the two managers wrote into their files.
	CPUPolicy    CPUPolicy    `json:"cpuPolicy,omitempty"`
	MemoryPolicy MemoryPolicy `json:"memoryPolicy,omitempty"`
	// Read lists the files that have been understood.
	Read []StateFile `json:"read,omitempty"`
	// Stale lists those of them that cannot be read now. The other fields keep what they last said.
	Stale []StateFile `json:"stale,omitempty"`
	// Problems has a line for each file that is stale, or that is there and never could be read.
	Problems []string `json:"problems,omitempty"`
}

// Entries has each pod's containers, in order of name. A pod-level allocation is a container with no name.
type Entries map[types.UID][]ContainerResources

// Add gives a container one manager's part.
func (e Entries) Add(pod types.UID, container string, part Resources) {
	i, found := IndexOfContainer(e[pod], container)
	if !found {
		e[pod] = slices.Insert(e[pod], i, ContainerResources{Name: container})
	}
	held := &e[pod][i]
	held.Devices = held.Devices.Union(part.Devices)
	held.Resources = held.OrElse(part)
}

// MemoryZone has what List cannot tell: a zone's group outlives the pod that set it, and the split of a block over
// several zones depends on the order of admissions.
type MemoryZone struct {
	Zone int `json:"zone"`
	// Group is the zones that the next block on this one must span.
	Group []int `json:"group"`
	// Free is in order of name.
	Free []Request `json:"free"`
}

// Has tells whether a file was understood.
func (s State) Has(file StateFile) bool {
	return slices.Contains(s.Read, file)
}

// IsCurrent tells whether a file was understood as it is now.
func (s State) IsCurrent(file StateFile) bool {
	return s.Has(file) && !slices.Contains(s.Stale, file)
}

// ShowsAdmissions tells whether the files can be relied on to show each admission as it happens.
func (s State) ShowsAdmissions() bool {
	return s.Has(CPUFile) && len(s.Problems) == 0
}
