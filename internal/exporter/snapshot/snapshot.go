// Package snapshot reads a node once and stores the result in a file, so that inspect, fit and preflight can answer for
// that node on any machine. Start at Snapshot for the format, and at Collector for how one is taken.
package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	kind = "ResourceTopologySnapshot"
	// formatVersion rises when an older release would misread a file. Every earlier version must stay readable.
	// Version 2 added cores, CPU manager options, leaked CPUs, start times and what the kubelet needs to admit a pod.
	// Version 3 added the kubelet's files and flags, stopped containers with devices, and pods that no longer match the Node.
	formatVersion = 3
)

// Snapshot is one reading of a node, with the settings and history that are needed to work out its object again. Users
// keep these files, so the JSON names of Snapshot and of every type within it must not change.
type Snapshot struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	// Exporter is the release that took it.
	Exporter string `json:"exporter"`
	Node     string `json:"node"`
	// Owner is the Node's UID, if the object gets an owner.
	Owner types.UID `json:"owner,omitempty"`
	// NodeResources are the names in the Node's allocatable.
	NodeResources []corev1.ResourceName `json:"nodeResources,omitempty"`
	// Missing has a line for each source that could not be read, which also says what is lost without it.
	Missing  []string       `json:"missing,omitempty"`
	Reading  *node.Reading  `json:"reading"`
	History  ledger.History `json:"verdict"`
	Settings Settings       `json:"settings"`
	// Published has the device resources that the stored object listed on each zone. They stay listed while their plugin
	// is down.
	Published []node.ZoneDevice `json:"published,omitempty"`
	// DRADevices is set only with --dra-devices.
	DRADevices []node.DRADevice `json:"draDevices,omitempty"`
}

// Settings are the operator's choices that bear on the object.
type Settings struct {
	nrt.Profile
	accounting.Exclusions
}

// Report returns what each zone has left, and who holds the rest.
func (s *Snapshot) Report() *node.Report {
	return accounting.Build(ledger.Replay(s.Reading, s.History, s.Published), s.Settings.Exclusions)
}

// Content returns what the daemon would publish.
func (s *Snapshot) Content() nrtupdater.Content {
	content := s.Settings.Object(s.Report()).Content
	content.NodeUID = s.Owner
	return content
}

// Encode returns the content of the snapshot's file.
func (s *Snapshot) Encode() ([]byte, error) {
	return escape.JSON(s, " ")
}

// Decode parses the content of a snapshot's file.
func Decode(content []byte) (*Snapshot, error) {
	// PowerShell saves what is redirected as UTF-16.
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	// Count the values before decoding them: the three bytes "{}," would become a pod that takes hundreds of bytes.
	if err := valueLimit.check(bytes.Count(content, []byte(","))); err != nil {
		return nil, err
	}
	var header struct {
		Kind    string
		Version int
	}
	switch err := json.Unmarshal(content, &header); {
	case err != nil:
		return nil, fmt.Errorf("not the JSON that inspect --save writes: %w", err)
	case header.Kind != kind:
		return nil, fmt.Errorf("the kind is %.80q, not the %s that inspect --save writes", header.Kind, kind)
	case header.Version < 1 || header.Version > formatVersion:
		return nil, fmt.Errorf("the format's version is %d, and this release reads 1 to %d", header.Version, formatVersion)
	}
	var s Snapshot
	if err := json.Unmarshal(content, &s); err != nil {
		return nil, err
	}
	if s.Reading == nil {
		return nil, errors.New("the reading is missing")
	}
	if err := s.checkLimits(); err != nil {
		return nil, err
	}
	s.restoreOrder()
	return &s, s.Reading.Machine.Check()
}

// restoreOrder sorts the lists that the ledger searches, in case the file was edited by hand.
func (s *Snapshot) restoreOrder() {
	r := s.Reading
	slices.SortFunc(r.PodObjects, func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
	slices.SortFunc(r.Listed, func(a, b node.PodResources) int { return a.Name.Compare(b.Name) })
	slices.SortFunc(s.History.Lost, func(a, b node.PodResources) int { return a.Name.Compare(b.Name) })
	slices.Sort(r.State.UnleakedCPUs)
	r.Allocatable.Sort()
	holdings := slices.Collect(maps.Values(r.State.Pods))
	for _, pod := range slices.Concat(r.Listed, s.History.Lost) {
		holdings = append(holdings, pod.Containers)
	}
	for _, containers := range holdings {
		slices.SortStableFunc(containers, func(a, b node.ContainerResources) int { return strings.Compare(a.Name, b.Name) })
	}
}
