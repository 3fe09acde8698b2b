// Package nrt writes and reads the NodeResourceTopology object, and writes the pod annotations for the KAI Scheduler. It
// is pure.
//
// Start with Profile.Object in object.go, which turns a node's report into the object, and with Read in stored.go, which
// is its reverse. Every difference between the schedulers is in this package, most of them in this file.
package nrt

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// Profile is the scheduler that reads the object, and how it is set up.
type Profile struct {
	Fingerprint bool             `json:"fingerprint"`
	Rule        fingerprint.Rule `json:"rule"`
	Scheduler   Scheduler        `json:"scheduler,omitempty"`
}

// Scheduler is the scheduler that reads the object. The empty one is SchedulerPlugins.
type Scheduler string

// The schedulers: the NodeResourceTopologyMatch plugin of kubernetes-sigs/scheduler-plugins, and the KAI Scheduler.
const (
	SchedulerPlugins Scheduler = "scheduler-plugins"
	KAI              Scheduler = "kai"
)

// Set stores a valid scheduler.
func (s *Scheduler) Set(text string) error { return choice.Set(s, text, SchedulerPlugins, KAI) }

// CachesObjects tells whether the scheduler needs the fingerprint and the heartbeat. KAI reads everything anew each cycle.
func (s Scheduler) CachesObjects() bool { return s != KAI }

// NeedsEveryResource tells whether the scheduler rejects a pod that requests CPUs or memory which no zone lists.
func (s Scheduler) NeedsEveryResource() bool { return s != KAI }

// NeedsAnnotations tells whether the scheduler works out what is free from the pods' annotations.
func (s Scheduler) NeedsAnnotations() bool { return s == KAI }

// FiltersOn tells whether the scheduler keeps pods off a node where they cannot be aligned under a policy.
func (s Scheduler) FiltersOn(policy node.TopologyPolicy) bool {
	return policy == node.SingleNUMANode || s == KAI && policy == node.Restricted
}

// Recommends returns the policy that the scheduler's own documentation advises.
func (s Scheduler) Recommends() node.TopologyPolicy {
	if s == KAI {
		return node.BestEffort
	}
	return node.SingleNUMANode
}

// shape returns the report's zones as the scheduler needs them.
func (s Scheduler) shape(report *node.Report) []node.ZoneAmounts {
	if s != KAI {
		return report.Zones
	}
	// KAI ignores available, and takes allocatable less the pods' annotations, so it is that difference which must be
	// right.
	//
	// KAI also skips the annotation of a terminating pod. What such a pod holds stays in allocatable all the same. KAI
	// would otherwise conclude that its preemption had made no room, and evict one pod after another.
	withheld := unannotated(report)
	zones := slices.Clone(report.Zones)
	for id, zone := range report.Zones {
		zones[id].Resources = nil
		for _, r := range zone.Resources {
			switch {
			case !report.Inventory.Manages(r.Name):
				// KAI takes every listed resource as aligned.
				continue
			case r.Name == corev1.ResourceCPU:
				r.Allocatable -= zone.UnusableCPUs
			case node.IsExtended(r.Name):
				// A pod's annotation includes its unhealthy devices, so allocatable must include them too.
				r.Allocatable = r.Capacity
			}
			r.Allocatable = max(r.Available, r.Allocatable-withheld[node.ZoneDevice{Zone: id, Resource: r.Name}])
			zones[id].Resources = append(zones[id].Resources, r)
		}
	}
	return zones
}

// unannotated adds up what is held by pods that have no Pod object to carry an annotation.
func unannotated(report *node.Report) map[node.ZoneDevice]int64 {
	held := map[node.ZoneDevice]int64{}
	for _, pod := range report.Pods {
		if pod.Object != nil || !report.Reading.HasPodObjects && pod.Name != (node.PodName{}) {
			continue
		}
		for _, charge := range report.Charges(pod) {
			held[node.ZoneDevice{Zone: charge.Zone, Resource: charge.Resource}] += charge.Amount
		}
	}
	return held
}
