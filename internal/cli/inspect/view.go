// Package inspect is the command that shows one node's zones, who holds what, and which pods are in the fingerprint. Start
// at Explain, which turns a snapshot into the View that is printed.
package inspect

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// View is what inspect shows. Its JSON is for scripts, so fields are only ever added.
type View struct {
	Node        string           `json:"node"`
	ReadAt      time.Time        `json:"readAt"`
	Policy      node.Policy      `json:"policy"`
	Zones       []Zone           `json:"zones"`
	Holdings    []Holding        `json:"holdings"`
	Alignment   []Spread         `json:"alignment"`
	DRADevices  []node.DRADevice `json:"draDevices,omitempty"`
	Fingerprint nrt.Fingerprint  `json:"fingerprint"`
	Pods        []Pod            `json:"pods"`
	Absent      []Absence        `json:"absent"`
	Missing     []string         `json:"missing"`
	Warnings    []string         `json:"warnings"`
}

// Zone is a zone's amounts.
type Zone struct {
	Name        string         `json:"name"`
	Resources   []node.Amounts `json:"resources"`
	MemoryGroup string         `json:"memoryGroup,omitempty"`
}

// Holding is what one container holds, or the pod as a whole if Container is empty.
type Holding struct {
	node.PodName
	Container string `json:"container"`
	// Hidden tells that the kubelet's List does not show it.
	Hidden   bool `json:"hidden"`
	Lost     bool `json:"lost,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
	node.Resources
}

// Spread tells which zones a live pod's CPUs, memory and devices are on.
type Spread struct {
	node.PodName
	Verdict     advice.Alignment `json:"verdict"`
	CPUZones    []string         `json:"cpuZones,omitempty"`
	MemoryZones []string         `json:"memoryZones,omitempty"`
	DeviceZones []string         `json:"deviceZones,omitempty"`
}

// Pod tells whether a pod is in the fingerprint and, if not, why.
type Pod struct {
	node.PodName
	Phase  corev1.PodPhase      `json:"phase,omitempty"`
	Hashed bool                 `json:"hashed"`
	WhyNot fingerprint.Omission `json:"whyNot,omitempty"`
	Doubt  node.Doubt           `json:"doubt,omitempty"`
}

// Absence tells why no zone offers a resource.
type Absence struct {
	Resource corev1.ResourceName `json:"resource"`
	Why      string              `json:"why"`
}

// Explain returns the view of a snapshot.
func Explain(s *snapshot.Snapshot) View {
	report := s.Report()
	view := View{
		Node: s.Node, ReadAt: s.Reading.At.UTC(), Policy: s.Reading.Policy, Fingerprint: s.Settings.Object(report).Fingerprint,
		Zones: []Zone{}, Holdings: []Holding{}, Pods: []Pod{}, Absent: absences(s, report),
		Alignment: []Spread{}, DRADevices: s.DRADevices,
		Missing: append([]string{}, s.Missing...), Warnings: append(snapshotWarnings(s, report), report.Warnings...),
	}
	for id, zone := range report.Zones {
		view.Zones = append(view.Zones,
			Zone{nrt.ZoneName(id), append([]node.Amounts{}, zone.Resources...), cpulist.Format(zone.MemoryGroup)})
	}
	for _, pod := range report.Pods {
		for _, held := range pod.Holdings {
			view.Holdings = append(view.Holdings,
				Holding{pod.Name, held.Container, held.Hidden, pod.Doubt == node.Lost, pod.Excluded, held.Resources})
		}
		entry := Pod{PodName: pod.Name, Doubt: pod.Doubt}
		if s.Settings.Fingerprint {
			entry.WhyNot = s.Settings.Omits(report, pod)
			entry.Hashed = entry.WhyNot == fingerprint.Hashed
		}
		if pod.Object != nil {
			entry.Phase = pod.Object.Phase
		}
		view.Pods = append(view.Pods, entry)
	}
	for _, s := range advice.Spreads(report, s.DRADevices) {
		view.Alignment = append(view.Alignment,
			Spread{s.Pod, s.Alignment, nrt.ZoneNames(s.CPUs), nrt.ZoneNames(s.Memory), nrt.ZoneNames(s.Devices)})
	}
	return view
}

func snapshotWarnings(s *snapshot.Snapshot, report *node.Report) []string {
	warnings := []string{}
	if incomplete := s.History.Incomplete; incomplete != nil {
		warnings = append(warnings, "the daemon would not publish this reading: "+incomplete.Error())
	}
	if len(report.LeakedCPUs) > 0 {
		warnings = append(warnings, node.LeakWarning(report.LeakedCPUs)+". "+node.LeakRemedy)
	}
	if s.History.CPUOff {
		warnings = append(warnings, "the CPU manager is off, so every CPU is published as free and the numbers do not move")
	}
	if s.History.MemoryOff {
		warnings = append(warnings, "the memory manager is off, so all memory is published as free and the numbers do not move")
	}
	return warnings
}

// absences explains each resource that no zone offers although someone might look for it: the Node lists it, the kubelet
// reports it, or a pod requests it.
func absences(s *snapshot.Snapshot, report *node.Report) []Absence {
	names := slices.Concat(s.NodeResources, s.Settings.ExcludedResources)
	for _, device := range s.Published {
		names = append(names, device.Resource)
	}
	for _, block := range s.Reading.Allocatable.Memory {
		names = append(names, block.Resource)
	}
	healthy := map[corev1.ResourceName]node.Device{}
	for _, device := range s.Reading.Allocatable.Devices.Entries() {
		healthy[device.Resource] = device
	}
	for _, pod := range s.Reading.PodObjects {
		for _, container := range pod.Containers {
			for _, request := range container.Extended {
				names = append(names, request.Name)
			}
		}
	}
	names = slices.AppendSeq(names, maps.Keys(healthy))
	slices.SortFunc(names, node.CompareResources)

	absent := []Absence{}
	for _, name := range slices.Compact(names) {
		device, isHealthy := healthy[name]
		why := ""
		switch offered := report.Offers(name); {
		case slices.Contains(s.Settings.ExcludedResources, name):
			why = "resourceExclude lists it"
		case offered && node.IsExtended(name) && !isHealthy:
			why = "it has no healthy device: its plugin has failed or has not registered"
		case offered:
		case node.IsMemory(name):
			why = "no zone has pages of this size"
		case !node.IsExtended(name):
			// Ephemeral storage and the number of pods belong to the node as a whole, so no zone is expected to have them.
		case !isHealthy:
			why = "no device plugin reports a healthy device of this name"
		case device.Zone == node.NoZone:
			why = "its plugin reports no NUMA topology, so it fits on any zone"
		default:
			why = "its plugin reports a zone that this machine lacks"
		}
		if why != "" {
			absent = append(absent, Absence{name, why})
		}
	}
	return absent
}
