package cluster

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Fingerprint compares the published fingerprint with the scheduler's.
type Fingerprint struct {
	Match     Match              `json:"verdict"`
	Method    fingerprint.Method `json:"method,omitempty"`
	Published string             `json:"published,omitempty"`
	Expected  string             `json:"expected,omitempty"`
}

// Match is the result of that comparison.
type Match string

// The results. While a fingerprint Differs, the scheduler keeps its own pessimistic numbers for the node.
const (
	Matches Match = "matches"
	Differs Match = "differs"
	None    Match = "none"
	// Unknown means that Pods may not be listed, or that the method is not one of the scheduler's.
	Unknown Match = "unknown"
)

// Fingerprint computes the fingerprint as the scheduler would. The node must have an object.
func (c *Cluster) Fingerprint(n *NodeInfo, rule fingerprint.Rule) Fingerprint {
	f := Fingerprint{Method: n.Object.Method, Published: n.Object.Fingerprint}
	switch {
	case f.Published == "":
		f.Match = None
	case c.HidesPods || f.Method != fingerprint.All && f.Method != fingerprint.Exclusive:
		f.Match = Unknown
	default:
		f.Expected = fingerprint.Sign(n.Hashed(rule))
		f.Match = Differs
		if f.Expected == f.Published {
			f.Match = Matches
		}
	}
	return f
}

// Hashed returns the pods that the scheduler hashes. The rule's method is not used, since each object names its own.
func (n *NodeInfo) Hashed(rule fingerprint.Rule) []node.PodName {
	rule.Method = n.Object.Method
	return n.Named(func(pod *node.Pod) bool { return rule.Omits(pod, n.Object.Offers) == fingerprint.Hashed })
}

// Named returns the names of some of the node's pods, in order.
func (n *NodeInfo) Named(isChosen func(*node.Pod) bool) (names []node.PodName) {
	for _, pod := range n.Pods {
		if isChosen(&pod.Pod) {
			names = append(names, pod.Name)
		}
	}
	return slices.Clip(names)
}
