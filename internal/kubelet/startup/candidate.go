package startup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Candidate is a change that has not been made on the node yet. The zero Candidate changes nothing.
type Candidate struct {
	// Main replaces the file of the kubelet's --config.
	Main *node.ConfigFile
	// DropIns go into the kubelet's --config-dir, each under the last element of its path.
	DropIns []node.ConfigFile
	// Topology and Scope override the files and the kubelet's flags.
	Topology node.TopologyPolicy
	Scope    node.Scope
}

// IsEmpty tells whether the candidate changes nothing.
func (c Candidate) IsEmpty() bool {
	return c.Main == nil && len(c.DropIns) == 0 && c.Topology == "" && c.Scope == ""
}

// Next returns the configuration that the kubelet would start with: the files that are on the node now, with the
// candidate's in their places. The notes say where a candidate would not have the effect that its author expects.
func Next(reading *node.Reading, candidate Candidate) (next Config, notes []string) {
	written, known := onDisk(reading)
	if candidate.Main != nil {
		if known == knowsFilesAndFlags && written.Main == nil {
			notes = append(notes, "The kubelet has no --config. The answer is for a kubelet that is given one.")
		}
		written.Main = candidate.Main
		if known == knowsPolicy || written.IsConfigz {
			// Only the merged result was known, so the node's drop-ins and flags are not.
			known = knowsFiles
			notes = append(notes, "The kubelet's drop-ins and flags are not known, so the answer is for "+candidate.Main.Path+" alone.")
		}
	}
	if len(candidate.DropIns) > 0 && known == knowsFilesAndFlags && written.DropInDir == "" && !written.IsConfigz {
		notes = append(notes, "The kubelet has no --config-dir. The answer is for a kubelet that is given one.")
	}
	var unplaced []node.ConfigFile
	for _, file := range candidate.DropIns {
		if path.Ext(file.Path) != ".conf" {
			notes = append(notes, "The kubelet reads only drop-ins named *.conf. The answer is for "+file.Path+" as the last of them.")
			unplaced = append(unplaced, file)
			continue
		}
		file.Path = path.Join(written.DropInDir, path.Base(file.Path))
		written.DropIns = withDropIn(written.DropIns, file)
	}
	written.DropIns = slices.Concat(written.DropIns, unplaced)

	next = resolve(written, known)
	next.Policy.Topology = cmp.Or(candidate.Topology, next.Policy.Topology)
	next.Policy.Scope = cmp.Or(candidate.Scope, next.Policy.Scope)
	if overridden := candidate.overriddenIn(next); len(overridden) > 0 {
		notes = append(notes, fmt.Sprintf("A later drop-in or a flag of the kubelet overrides %s.", units.Abridge(overridden)))
	}
	return next, notes
}

// onDisk returns the node's files. Where they were not read, a main file with the policy stands in for them.
func onDisk(reading *node.Reading) (node.KubeletConfig, knowledge) {
	if wasRead(reading.Config) {
		return *reading.Config, knowledgeOf(reading.Config)
	}
	policy := *cmp.Or(reading.WaitingPolicy, &reading.Policy)
	// A policy that is not known from the files is still in the manager's state file.
	policy.CPU = cmp.Or(policy.CPU, reading.State.CPUPolicy)
	policy.Memory = cmp.Or(policy.Memory, reading.State.MemoryPolicy)
	policy.Source = ""
	return node.KubeletConfig{Main: &node.ConfigFile{Content: encode(policy)}}, knowsPolicy
}

// overriddenIn returns the keys that the candidate's files set, and that have another value in the end.
func (c Candidate) overriddenIn(next Config) (keys []string) {
	files := c.DropIns
	if c.Main != nil {
		files = slices.Concat([]node.ConfigFile{*c.Main}, files)
	}
	wanted := map[string]string{}
	for _, file := range files {
		var content object
		_ = json.Unmarshal(file.Content, &content) // The parser has written this JSON.
		maps.Copy(wanted, flatten(content))
	}
	final := flatten(next.keys)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if final[key] != wanted[key] {
			keys = append(keys, key)
		}
	}
	return keys
}
