package node

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// Policy is how the kubelet places containers. An empty field is not known.
type Policy struct {
	Topology TopologyPolicy `json:"topologyManagerPolicy,omitempty"`
	Scope    Scope          `json:"topologyManagerScope,omitempty"`
	// TopologyOptions is keyed as in the kubelet's file, such as max-allowable-numa-nodes.
	TopologyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPU             CPUPolicy         `json:"cpuManagerPolicy,omitempty"`
	Memory          MemoryPolicy      `json:"memoryManagerPolicy,omitempty"`
	// CPUOptions is the kubelet's cpuManagerPolicyOptions.
	CPUOptions map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	// Source names the files or the URL that the values came from, for use in messages.
	Source string `json:"source,omitempty"`
}

// The options of the topology manager.
const (
	// MaxZonesOption lets the kubelet start on a machine with more than 8 zones.
	MaxZonesOption      = "max-allowable-numa-nodes"
	PreferClosestOption = "prefer-closest-numa-nodes"
)

// The options of the CPU manager.
const (
	// FullPCPUsOnlyOption lets containers have whole cores only.
	FullPCPUsOnlyOption     = "full-pcpus-only"
	AcrossZonesOption       = "distribute-cpus-across-numa"
	AcrossCoresOption       = "distribute-cpus-across-cores"
	AlignBySocketOption     = "align-by-socket"
	AlignByCacheOption      = "prefer-align-cpus-by-uncorecache"
	StrictReservationOption = "strict-cpu-reservation"
)

// FullPCPUsOnly tells whether that option is on.
func (p Policy) FullPCPUsOnly() bool { return p.HasCPUOption(FullPCPUsOnlyOption) }

// HasCPUOption tells whether an option of the CPU manager is on.
func (p Policy) HasCPUOption(name string) bool { return isOn(p.CPUOptions[name]) }

// HasTopologyOption tells whether an option of the topology manager is on.
func (p Policy) HasTopologyOption(name string) bool { return isOn(p.TopologyOptions[name]) }

// isOn knows the spellings that the kubelet takes for true.
func isOn(value string) bool {
	return slices.Contains([]string{"true", "True", "TRUE", "t", "T", "1"}, value)
}

// TopologyPolicy is the topology manager's policy.
type TopologyPolicy string

// The topology manager's policies.
const (
	TopologyNone   TopologyPolicy = "none"
	BestEffort     TopologyPolicy = "best-effort"
	Restricted     TopologyPolicy = "restricted"
	SingleNUMANode TopologyPolicy = "single-numa-node"
)

// Set stores a valid policy.
func (p *TopologyPolicy) Set(text string) error {
	return choice.Set(p, text, TopologyNone, BestEffort, Restricted, SingleNUMANode)
}

// Scope tells whether the topology manager aligns each container on its own, or the whole pod together.
type Scope string

// The topology manager's scopes.
const (
	ContainerScope Scope = "container"
	PodScope       Scope = "pod"
)

// Set stores a valid scope.
func (s *Scope) Set(text string) error { return choice.Set(s, text, ContainerScope, PodScope) }

// CPUPolicy is the CPU manager's policy.
type CPUPolicy string

// The CPU manager's policies.
const (
	CPUNone   CPUPolicy = "none"
	CPUStatic CPUPolicy = "static"
)

// Set stores a valid policy.
func (p *CPUPolicy) Set(text string) error { return choice.Set(p, text, CPUNone, CPUStatic) }

// MemoryPolicy is the memory manager's policy.
type MemoryPolicy string

// The memory manager's policies on Linux.
const (
	MemoryNone   MemoryPolicy = "None"
	MemoryStatic MemoryPolicy = "Static"
)

// Set stores a valid policy.
func (p *MemoryPolicy) Set(text string) error { return choice.Set(p, text, MemoryNone, MemoryStatic) }
