package cluster

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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

// Fingerprint computes the fingerprint as the scheduler would. The member must have an object.
func (c *Cluster) Fingerprint(m *Member, rule fingerprint.Rule) Fingerprint {
	f := Fingerprint{Method: m.Object.Method, Published: m.Object.Fingerprint}
	switch {
	case f.Published == "":
		f.Match = None
	case c.HidesPods || f.Method != fingerprint.All && f.Method != fingerprint.Exclusive:
		f.Match = Unknown
	default:
		f.Expected = fingerprint.Sign(m.Hashed(rule))
		f.Match = Differs
		if f.Expected == f.Published {
			f.Match = Matches
		}
	}
	return f
}

// Hashed returns the pods that the scheduler hashes. The rule's method is not used, since each object names its own.
func (m *Member) Hashed(rule fingerprint.Rule) []node.PodName {
	rule.Method = m.Object.Method
	return m.Named(func(pod *node.Pod) bool { return rule.Omits(pod, m.Object.Offers) == fingerprint.Hashed })
}

// Named returns the names of some of the node's pods, in order.
func (m *Member) Named(isChosen func(*node.Pod) bool) (names []node.PodName) {
	for _, pod := range m.Pods {
		if isChosen(&pod.Pod) {
			names = append(names, pod.Name)
		}
	}
	return slices.Clip(names)
}
