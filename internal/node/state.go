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
	// Pods includes dead pods, whose entries linger. Containers are in order of name.
	Pods map[types.UID][]ContainerResources `json:"pods,omitempty"`
	// UnleakedCPUs are the CPUs that the CPU manager knows of: those in its defaultCpuSet or in an entry.
	// The kubelet never hands out any other. It is empty if the file does not tell.
	UnleakedCPUs []int `json:"unleakedCPUs,omitempty"`
	// Read lists the files that were understood.
	Read []StateFile `json:"read,omitempty"`
	// Problems has a line for each file that is there but of no use.
	Problems []string `json:"problems,omitempty"`
}

// Has tells whether a file was understood.
func (s State) Has(file StateFile) bool {
	return slices.Contains(s.Read, file)
}
