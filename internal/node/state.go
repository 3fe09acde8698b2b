package node

import (
	"maps"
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

// State is what the kubelet's state files say. In the zero State, no file has been read.
type State struct {
	// Pods also has pods that have ended, because the kubelet removes their entries only later.
	Pods Entries `json:"pods,omitempty"`
	// UnleakedCPUs are the CPUs that the CPU manager knows of: those in its defaultCpuSet or in an entry.
	// The kubelet never hands out any other. It is empty if the file does not tell.
	UnleakedCPUs []int `json:"unleakedCPUs,omitempty"`
	// MemoryZones is the memory manager's own view of each zone, in order of id.
	MemoryZones []MemoryZone `json:"memoryZones,omitempty"`
	// CPUPolicy and MemoryPolicy are the policies that the two managers wrote into their files.
	CPUPolicy    CPUPolicy    `json:"cpuPolicy,omitempty"`
	MemoryPolicy MemoryPolicy `json:"memoryPolicy,omitempty"`
	// Read lists the files that have been parsed at least once.
	Read []StateFile `json:"read,omitempty"`
	// Stale lists the files whose present content could not be read. The other fields keep what those files last said.
	Stale []StateFile `json:"stale,omitempty"`
	// AsOf has a time for each stale file and for each copy made by the relay: the file shows all that the kubelet wrote
	// before then. A file that is not listed was read directly, after the Pod objects.
	AsOf map[StateFile]time.Time `json:"asOf,omitempty"`
	// Problems has a line for each file that is stale, or that exists and has never been readable.
	Problems []string `json:"problems,omitempty"`
}

// Entries has each pod's containers, in order of name. A pod-level allocation is a container with no name.
type Entries map[types.UID][]ContainerResources

// Add records what one manager has given a container, beside what the other managers have.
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

// DeadEntries returns the entries of each pod that has ended, in order of UID. A starting kubelet restores them like any
// other, and frees them only after it has admitted the pods that it finds. Until then they count as held.
func (s State) DeadEntries(isLive func(types.UID) bool) (dead [][]ContainerResources) {
	for _, uid := range slices.Sorted(maps.Keys(s.Pods)) {
		if !isLive(uid) {
			dead = append(dead, s.Pods[uid])
		}
	}
	return dead
}

// MemoryZone is the memory manager's record of one zone. It cannot be worked out from the kubelet's List: a zone can stay
// in a group after the pod that caused this has ended, and how a block is split over several zones depends on the order in
// which pods were admitted.
type MemoryZone struct {
	Zone int `json:"zone"`
	// Group has the zones that any further block of memory on this zone must span.
	Group []int `json:"group"`
	// Free is in order of name.
	Free []Request `json:"free"`
}

// Has tells whether a file has been parsed at least once.
func (s State) Has(file StateFile) bool {
	return slices.Contains(s.Read, file)
}

// IsStale tells whether a file is known to be out of date.
func (s State) IsStale(file StateFile) bool {
	return slices.Contains(s.Stale, file)
}

// IsCurrent tells whether the present content of a file has been parsed.
func (s State) IsCurrent(file StateFile) bool {
	return s.Has(file) && !s.IsStale(file)
}

// Follows tells whether the exporter can expect to see changes to a file. It cannot if the file is not mounted.
func (s State) Follows(file StateFile) bool {
	_, lags := s.AsOf[file]
	return lags || s.Has(file)
}

// Reaches tells whether a file shows all that the kubelet had written by some time before this reading.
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
