// Package consumer turns a report into the object and the pod annotations that a scheduler needs.
// Every difference between the schedulers is in this package, most of them in this file. It is pure.
package consumer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// Profile is the scheduler that reads the object, and how it is set up.
type Profile struct {
	Fingerprint bool             `json:"fingerprint"`
	Rule        fingerprint.Rule `json:"rule"`
	Scheduler   Scheduler        `json:"scheduler,omitempty"`
}

// Scheduler names a consumer. The empty one is SchedulerPlugins.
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

// shape returns a zone as the scheduler needs it, and whether to list it at all.
func (s Scheduler) shape(report *accounting.Report, zone accounting.Zone) (accounting.Zone, bool) {
	// scheduler-plugins crashes on a gap in the ids, so the report already has the shape that it needs.
	if s != KAI {
		return zone, true
	}
	// KAI takes every listed resource as aligned.
	zone.Resources = slices.DeleteFunc(slices.Clone(zone.Resources), func(r accounting.Resource) bool { return !report.IsManaged(r.Name) })
	// It also discards available, and takes allocatable less the pods' annotations. That difference must be right.
	// KAI skips the annotation of a terminating pod. Its holdings stay in allocatable all the same, since KAI would
	// otherwise take its preemption to have made no room, and evict one pod after another.
	for i := range zone.Resources {
		switch r := &zone.Resources[i]; {
		case r.Name == corev1.ResourceCPU:
			r.Allocatable -= zone.UnusableCPUs
		case node.IsExtended(r.Name):
			// An unhealthy device stays in its holder's annotation.
			r.Allocatable = r.Capacity
		}
	}
	return zone, !zone.IsFiller()
}
