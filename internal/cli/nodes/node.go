// Package nodes shows a whole cluster's NodeResourceTopology objects, whichever exporter wrote them. Start at Command.Show.
package nodes

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Overview is the whole cluster.
type Overview struct {
	Nodes []Node `json:"nodes"`
	// Missing has a line for each thing that may not be listed, with what that costs.
	Missing []string `json:"missing"`
}

// Node is one node's line in the overview. Its JSON is for scripts, so fields are only ever added.
type Node struct {
	Name   string     `json:"name"`
	State  State      `json:"state"`
	Policy string     `json:"policy,omitempty"`
	Scope  node.Scope `json:"scope,omitempty"`
	Zones  []nrt.Zone `json:"zones,omitempty"`
	// LargestPod is nil if no Guaranteed pod with a whole CPU fits.
	LargestPod  *Fit                `json:"largestPod,omitempty"`
	Fingerprint cluster.Fingerprint `json:"fingerprint,omitzero"`
	// Cordoned tells that the node takes no new pods.
	Cordoned bool `json:"cordoned,omitempty"`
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

func describe(source *cluster.Source, inspector cluster.Inspector, info *cluster.NodeInfo, rule fingerprint.Rule) Node {
	isCordoned := info.Node != nil && info.Node.Spec.Unschedulable
	if info.Object == nil {
		return Node{Name: info.Name, State: NoObject, Cordoned: isCordoned, Findings: inspector.Findings(info)}
	}
	n := Node{Name: info.Name, State: NoNode, Policy: info.Object.PolicyName, Scope: info.Object.Policy.Scope, Zones: info.Object.Zones}
	n.Cordoned = isCordoned
	n.Fingerprint = source.Fingerprint(info, rule)
	if source.HidesNodes || info.Node != nil {
		n.State = Published
		n.Findings = inspector.Findings(info)
	}
	if size := advice.LargestPod(info.Kubelet()); size != nil {
		n.LargestPod = &Fit{nrt.ZoneName(size.Zone), size.CPUs, size.MemoryBytes}
	}
	return n
}
