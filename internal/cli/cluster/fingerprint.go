package cluster

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Fingerprint compares the published fingerprint with the scheduler's.
type Fingerprint struct {
	Verdict   Verdict            `json:"verdict"`
	Method    fingerprint.Method `json:"method,omitempty"`
	Published string             `json:"published,omitempty"`
	Expected  string             `json:"expected,omitempty"`
}

// Verdict is the result of that comparison.
type Verdict string

// The verdicts. While one Differs, the scheduler keeps its own pessimistic numbers for the node.
const (
	Matches Verdict = "matches"
	Differs Verdict = "differs"
	None    Verdict = "none"
	// Unknown means that Pods may not be listed, or that the method is not one of the scheduler's.
	Unknown Verdict = "unknown"
)

// Fingerprint computes the fingerprint as the scheduler would. The member must have an object.
func (m Member) Fingerprint(rule fingerprint.Rule) Fingerprint {
	f := Fingerprint{Method: m.Object.Method, Published: m.Object.Fingerprint}
	switch {
	case f.Published == "":
		f.Verdict = None
	case !m.KnowsPods || f.Method != fingerprint.All && f.Method != fingerprint.Exclusive:
		f.Verdict = Unknown
	default:
		if f.Expected, f.Verdict = fingerprint.Sign(m.Hashed(rule)), Differs; f.Expected == f.Published {
			f.Verdict = Matches
		}
	}
	return f
}

// Hashed returns the pods that the scheduler hashes. The rule's method is not used, since each object names its own.
func (m Member) Hashed(rule fingerprint.Rule) []node.PodName {
	rule.Method = m.Object.Method
	return m.Named(func(pod *node.Pod) bool { return rule.Omits(pod, m.Object.Offers) == fingerprint.Hashed })
}

// Named returns the names of some of the node's pods, in order.
func (m Member) Named(isChosen func(*node.Pod) bool) (names []node.PodName) {
	for i := range m.Pods {
		if isChosen(&m.Pods[i]) {
			names = append(names, m.Pods[i].Name)
		}
	}
	return slices.Clip(names)
}
