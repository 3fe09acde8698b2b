// Package accounting works out what each zone has and has left. It is pure: no clock, logger or client.
package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
)

// Input is all that a Report depends on.
type Input struct {
	Reading  *node.Reading   `json:"reading"`
	Verdict  vetting.Verdict `json:"verdict"`
	Settings Settings        `json:"settings"`
	// Published are the device names that zones listed before. They stay, at zero, when their plugin fails:
	// the scheduler lets a request for a name that no zone lists pass unchecked.
	Published []ZoneDevice `json:"published,omitempty"`
}

// ZoneDevice is a device name on a zone.
type ZoneDevice struct {
	Zone     int                 `json:"zone"`
	Resource corev1.ResourceName `json:"resource"`
}

// Report is the state of a node. The same Input always gives the same Report.
type Report struct {
	// Zones is indexed by id.
	Zones     []Zone
	Policy    node.Policy
	CoreKinds []node.CoreKind
	// Pods is in order of name.
	Pods        []Pod
	Fingerprint Fingerprint
	// Placement is nil where the attributes are left out.
	Placement *placement.Attributes
	// Warnings are sorted, and each stays the same for as long as its cause lasts.
	Warnings []string
}

// Zone is one NUMA zone. One that only fills a gap in the ids has neither costs nor resources.
type Zone struct {
	Costs     []Cost
	Resources []Resource
	// MemoryGroup lists the zones that a memory block spans with this one. They refuse single-zone memory.
	MemoryGroup []int
}

// Cost is the distance to a zone.
type Cost struct {
	Zone     int
	Distance int64
}

// Resource is counted in CPUs, bytes or devices. 0 ≤ Available ≤ Allocatable ≤ Capacity.
type Resource struct {
	Name        corev1.ResourceName `json:"name"`
	Capacity    int64               `json:"capacity"`
	Allocatable int64               `json:"allocatable"`
	Available   int64               `json:"available"`
}

// Pod is one pod's part in the numbers and in the fingerprint.
type Pod struct {
	node.Pair
	// Holdings is empty for a finished pod.
	Holdings []Holding
	// Lost tells that the holdings are the last known ones.
	Lost bool
	// Excluded tells that the settings offer the holdings to other pods.
	Excluded bool
	Omission fingerprint.Omission
}

// Holding is what one container holds, or the pod itself if Container is empty.
type Holding struct {
	Container string
	// Hidden tells that only the state files show it.
	Hidden bool
	node.Resources
}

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

// Build accounts for a reading.
func Build(in Input) *Report {
	report := &Report{Policy: in.Reading.Policy, CoreKinds: in.Reading.Machine.CoreKinds, Pods: holdingsOf(in)}
	books := newLedger(in)
	for _, pod := range report.Pods {
		books.charge(pod)
	}
	report.Zones = books.close(in.Settings.ExcludedResources)
	report.sign(in)
	report.place(in, books)

	report.Warnings = slices.Concat(books.warnings(), warningsOf(in, report.Pods))
	slices.Sort(report.Warnings)
	return report
}

// Devices returns the device names that the zones list, for the next Input.
func (r *Report) Devices() []ZoneDevice {
	var devices []ZoneDevice
	for id, zone := range r.Zones {
		for _, resource := range zone.Resources {
			if node.IsExtended(resource.Name) {
				devices = append(devices, ZoneDevice{id, resource.Name})
			}
		}
	}
	return devices
}

// Offers tells whether some zone lists a resource.
func (r *Report) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(r.Zones, func(zone Zone) bool {
		return slices.ContainsFunc(zone.Resources, func(resource Resource) bool { return resource.Name == name })
	})
}
