// Package nodes shows a whole cluster's NodeResourceTopology objects, whichever exporter wrote them.
package nodes

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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
	Scope  node.Scope      `json:"scope,omitempty"`
	Zones  []consumer.Zone `json:"zones,omitempty"`
	// LargestPod is nil if no Guaranteed pod with a whole CPU fits.
	LargestPod  *Fit                `json:"largestPod,omitempty"`
	Fingerprint cluster.Fingerprint `json:"fingerprint,omitzero"`
	// Findings is empty for a healthy node.
	Findings []health.Finding `json:"findings,omitempty"`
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

func describe(source *cluster.Source, inspector cluster.Inspector, m *cluster.Member, rule fingerprint.Rule) Node {
	if m.Object == nil {
		return Node{Name: m.Name, State: NoObject, Findings: inspector.Findings(m)}
	}
	n := Node{Name: m.Name, State: NoNode, Policy: m.Object.PolicyName, Scope: m.Object.Policy.Scope, Zones: m.Object.Zones, Fingerprint: source.Fingerprint(m, rule)}
	if source.HidesNodes || m.Node != nil {
		n.State = Published
		n.Findings = inspector.Findings(m)
	}
	if size := m.Kubelet().LargestPod(); size != nil {
		n.LargestPod = &Fit{consumer.ZoneName(size.Zone), size.CPUs, size.MemoryBytes}
	}
	return n
}
