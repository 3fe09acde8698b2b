// Package nodes shows a whole cluster's NodeResourceTopology objects, whichever exporter wrote them.
package nodes

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
)

// Overview is the whole cluster.
type Overview struct {
	Nodes []Node `json:"nodes"`
	// Missing has a line for each thing that may not be listed, with what that costs.
	Missing []string `json:"missing"`
}

// Node is one node's line in the overview. Its JSON is for scripts, so fields are only ever added.
type Node struct {
	Name   string          `json:"name"`
	State  State           `json:"state"`
	Policy string          `json:"policy,omitempty"`
	Zones  []consumer.Zone `json:"zones,omitempty"`
	// LargestPod is nil if no Guaranteed pod with a whole CPU fits.
	LargestPod  *Fit                `json:"largestPod,omitempty"`
	Fingerprint cluster.Fingerprint `json:"fingerprint,omitzero"`
}

// State tells which of the Node and its object exist.
type State string

// The states.
const (
	Published State = "published"
	NoObject  State = "no object"
	NoNode    State = "no Node"
	// Gone appears only while watching.
	Gone State = "gone"
)

// Fit is the largest Guaranteed pod that one zone, and the Node's allocatable, still have room for.
type Fit struct {
	Zone        string `json:"zone"`
	CPUs        int64  `json:"cpus"`
	MemoryBytes int64  `json:"memoryBytes"`
}

func describe(c *cluster.Cluster, m *cluster.Member, rule fingerprint.Rule) Node {
	if m.Object == nil {
		return Node{Name: m.Name, State: NoObject}
	}
	node := Node{Name: m.Name, State: Published, Policy: m.Object.PolicyName, Zones: m.Object.Zones, Fingerprint: c.Fingerprint(m, rule)}
	if !c.HidesNodes && m.Node == nil {
		node.State = NoNode
	}
	if size := m.Kubelet().LargestPod(); size != nil {
		node.LargestPod = &Fit{consumer.ZoneName(size.Zone), size.CPUs, size.MemoryBytes}
	}
	return node
}
