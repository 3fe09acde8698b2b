package nrt

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Source is what the fingerprint's pods were taken from.
type Source string

// The sources.
const (
	FromAPI     Source = "api"
	FromKubelet Source = "kubelet"
	Off         Source = "off"
)

// Fingerprint is the hash of the node's pods.
type Fingerprint struct {
	Source Source             `json:"source"`
	Method fingerprint.Method `json:"method,omitempty"`
	Value  string             `json:"value,omitempty"`
	Pods   []node.PodName     `json:"-"`
}

func (p Profile) sign(report *node.Report) Fingerprint {
	if !p.Fingerprint {
		return Fingerprint{Source: Off}
	}
	signed := Fingerprint{Source: FromKubelet, Method: p.Rule.Method, Pods: make([]node.PodName, 0, len(report.Pods))}
	if report.Reading.HasPodObjects {
		signed.Source = FromAPI
	}
	for _, pod := range report.Pods {
		if p.Omits(report, pod) == fingerprint.Hashed {
			signed.Pods = append(signed.Pods, pod.Name)
		}
	}
	if report.CanMatch {
		signed.Value = fingerprint.Sign(signed.Pods)
	} else {
		signed.Value = fingerprint.Unmatchable(signed.Pods)
	}
	return signed
}

// Omits tells why one of the report's pods is not in the fingerprint.
func (p Profile) Omits(report *node.Report, pod node.ReportedPod) fingerprint.Omission {
	switch {
	case pod.Object != nil:
		return p.Rule.Omits(pod.Object, report.Offers)
	case report.Reading.HasPodObjects, pod.Name == node.PodName{}:
		return fingerprint.NoObject
	// Without Pod objects the rule is upstream's exporter's, which goes by the kubelet's list.
	case pod.Excluded:
		return fingerprint.Excluded
	case p.Rule.Method == fingerprint.Exclusive && !slices.ContainsFunc(pod.Holdings, node.Holding.Pinned):
		return fingerprint.NothingHeld
	}
	return fingerprint.Hashed
}
