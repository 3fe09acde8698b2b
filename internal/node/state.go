package node

import (
	"slices"
	"time"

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

// StateFiles lists them all.
var StateFiles = []StateFile{CPUFile, MemoryFile, DeviceFile}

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
	// Stale lists the files that are known to be out of date. The other fields keep what they last said, if anything.
	Stale []StateFile `json:"stale,omitempty"`
	// AsOf tells, for a stale file or a relay's copy, up to when it has all that the kubelet wrote.
	// Any other file was read after the Pod objects were taken.
	AsOf map[StateFile]time.Time `json:"asOf,omitempty"`
	// Problems has a line for each file that is stale, or that is there and never could be read.
	Problems []string `json:"problems,omitempty"`
}

// Entries has each pod's containers, in order of name. A pod-level allocation is a container with no name.
type Entries map[types.UID][]ContainerResources

// Add gives a container one manager's part.
func (e Entries) Add(pod types.UID, container string, part Resources) {
	containers := e[pod]
	i, found := IndexOfContainer(containers, container)
	if !found {
		containers = slices.Insert(containers, i, ContainerResources{Name: container})
		e[pod] = containers
	}
	held := &containers[i]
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

// IsStale tells whether a file is known to be out of date.
func (s State) IsStale(file StateFile) bool {
	return slices.Contains(s.Stale, file)
}

// IsCurrent tells whether a file was understood as it is now.
func (s State) IsCurrent(file StateFile) bool {
	return s.Has(file) && !s.IsStale(file)
}

// Follows tells whether a file is worth waiting for. It is not where the exporter has no way to it.
func (s State) Follows(file StateFile) bool {
	_, lags := s.AsOf[file]
	return lags || s.Has(file)
}

// Reaches tells whether a file has all that the kubelet had written by a time, which is not after this reading.
func (s State) Reaches(file StateFile, at time.Time) bool {
	asOf, lags := s.AsOf[file]
	if lags || s.IsStale(file) {
		return !asOf.Before(at)
	}
	return true
}

// ShowsAdmissions tells whether the files can be relied on to show each admission as it happens.
func (s State) ShowsAdmissions() bool {
	return s.Has(CPUFile) && len(s.Problems) == 0
}
