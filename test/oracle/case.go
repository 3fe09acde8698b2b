// Package oracle compares the answers of fit with what a real kubelet did.
// `make oracle` makes the cases on the real node, and this package's test replays them.
package oracle

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Case is one pod, offered to a kubelet.
type Case struct {
	// Snapshot is the node just before, and Manifest the pod as a user would write it.
	Snapshot json.RawMessage `json:"snapshot"`
	Manifest json.RawMessage `json:"manifest"`
	// Reason is empty if the kubelet admitted the pod. Given then has what its state files show, by container.
	Reason admission.Reason `json:"reason,omitempty"`
	Given  map[string]Share `json:"given,omitempty"`
}

// Share is what one container got. Everything is sorted.
type Share struct {
	CPUs        []int                            `json:"cpus,omitempty"`
	MemoryZones []string                         `json:"memoryZones,omitempty"`
	DeviceZones map[corev1.ResourceName][]string `json:"deviceZones,omitempty"`
}

// Ask returns fit's answer, and an error if the kubelet did something that the answer rules out.
func (c Case) Ask() (fit.Result, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return fit.Result{}, err
	}
	workload, err := manifest.Parse(c.Manifest, manifest.Options{})
	if err != nil {
		return fit.Result{}, err
	}
	result := fit.Ask(taken, workload.Templates[0].Pod)
	if c.Reason == "" && slices.ContainsFunc(result.Placements, c.gotAll) ||
		slices.ContainsFunc(result.Rejections, func(r explain.Rejection) bool { return r.Reason == c.Reason }) {
		return result, nil
	}
	return result, fmt.Errorf("under %s and scope %s the kubelet gave %q %+v\nfit says %+v\nof the pod %s",
		result.Policy.Topology, result.Policy.Scope, c.Reason, c.Given, result.Outcome, c.Manifest)
}

func (c Case) gotAll(containers []explain.Container) bool {
	return !slices.ContainsFunc(containers, func(container explain.Container) bool { return !c.Given[container.Name].equals(container) })
}

func (s Share) equals(c explain.Container) bool {
	unexplained := maps.Clone(s.DeviceZones)
	for _, device := range c.Devices {
		zones, isGiven := s.DeviceZones[device.Resource]
		isElsewhere := func(zone string) bool { return !slices.Contains(device.Zones, zone) }
		if !isGiven || slices.ContainsFunc(zones, isElsewhere) || !device.ByChance && len(zones) != len(device.Zones) {
			return false
		}
		delete(unexplained, device.Resource)
	}
	return len(unexplained) == 0 && slices.Equal(s.CPUs, c.CPUs) && slices.Equal(s.MemoryZones, c.MemoryZones)
}
