// Package nodes shows a whole cluster's NodeResourceTopology objects, whichever exporter wrote them.
package nodes

import (
	"cmp"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Node is one node's line in the overview. Its JSON is for scripts, so fields are only ever added.
type Node struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Policy string `json:"policy,omitempty"`
	Zones  []Zone `json:"zones,omitempty"`
	// LargestPod is nil if no Guaranteed pod with a whole CPU fits.
	LargestPod  *Fit        `json:"largestPod,omitempty"`
	Fingerprint Fingerprint `json:"fingerprint,omitzero"`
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

// Zone is a zone's amounts.
type Zone struct {
	Name      string                `json:"name"`
	Resources []accounting.Resource `json:"resources"`
}

// Fit is what the zone with the most free CPUs can still give to one pod.
type Fit struct {
	Zone        string `json:"zone"`
	CPUs        int64  `json:"cpus"`
	MemoryBytes int64  `json:"memoryBytes"`
}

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

// summarize keeps what the overview shows of an object.
func summarize(stored *v1alpha2.NodeResourceTopology) Node {
	value := func(name string) string {
		found, _ := attribute.Get(stored.Attributes, name)
		return found.Value
	}
	node := Node{Name: stored.Name, State: Published, Policy: value(consumer.PolicyAttribute)}
	if legacy := stored.TopologyPolicies; node.Policy == "" && len(legacy) > 0 { // Older exporters write only this.
		node.Policy = legacy[0]
	}
	if published := cmp.Or(value(podfingerprint.Attribute), stored.Annotations[podfingerprint.Annotation]); published != "" {
		node.Fingerprint = Fingerprint{Published: published, Method: cmp.Or(fingerprint.Method(value(podfingerprint.AttributeMethod)), fingerprint.All)}
	}
	for _, zone := range stored.Zones {
		if zone.Type != "Node" || len(zone.Resources) == 0 {
			continue
		}
		summary := summarizeZone(zone)
		node.Zones = append(node.Zones, summary)
		_, spanned := attribute.Get(zone.Attributes, consumer.MemoryGroupAttribute)
		fit := Fit{zone.Name, summary.resource(corev1.ResourceCPU).Available, summary.resource(corev1.ResourceMemory).Available}
		if !spanned && fit.CPUs > 0 && fit.MemoryBytes > 0 && fit.exceeds(node.LargestPod) {
			node.LargestPod = &fit
		}
	}
	// Shorter names first puts node-9 before node-10.
	slices.SortFunc(node.Zones, func(a, b Zone) int { return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) })
	return node
}

func summarizeZone(zone v1alpha2.Zone) Zone {
	summary := Zone{Name: zone.Name}
	for _, r := range zone.Resources {
		available := r.Available.Value()
		// Value rounds up, and half a CPU holds no pinned pod.
		if r.Available.CmpInt64(available) < 0 {
			available--
		}
		summary.Resources = append(summary.Resources, accounting.Resource{
			Name: corev1.ResourceName(r.Name), Capacity: r.Capacity.Value(), Allocatable: r.Allocatable.Value(), Available: available,
		})
	}
	slices.SortFunc(summary.Resources, func(a, b accounting.Resource) int { return accounting.CompareResources(a.Name, b.Name) })
	return summary
}

// resource returns the zero Resource for one that the zone lacks.
func (z Zone) resource(name corev1.ResourceName) accounting.Resource {
	if i := slices.IndexFunc(z.Resources, func(r accounting.Resource) bool { return r.Name == name }); i >= 0 {
		return z.Resources[i]
	}
	return accounting.Resource{}
}

func (f Fit) exceeds(other *Fit) bool {
	return other == nil || cmp.Or(cmp.Compare(f.CPUs, other.CPUs), cmp.Compare(f.MemoryBytes, other.MemoryBytes)) > 0
}

// judge computes the fingerprint as the scheduler would, by the method that the object names.
func (n *Node) judge(rule fingerprint.Rule, pods map[node.PodName]node.Pod, knowsPods bool) {
	signed := &n.Fingerprint
	switch rule.Method = signed.Method; {
	case signed.Published == "":
		signed.Verdict = None
		return
	case !knowsPods || rule.Method != fingerprint.All && rule.Method != fingerprint.Exclusive:
		signed.Verdict = Unknown
		return
	}
	offered := func(name corev1.ResourceName) bool {
		return slices.ContainsFunc(n.Zones, func(zone Zone) bool { return zone.resource(name).Name != "" })
	}
	var hashed []node.PodName
	for name, pod := range pods {
		if rule.Omits(&pod, offered) == fingerprint.Hashed {
			hashed = append(hashed, name)
		}
	}
	if signed.Expected, signed.Verdict = fingerprint.Sign(hashed), Differs; signed.Expected == signed.Published {
		signed.Verdict = Matches
	}
}
