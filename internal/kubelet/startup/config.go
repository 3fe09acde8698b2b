package startup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Config is what the kubelet's files and flags add up to.
type Config struct {
	// Policy has the values as they are written, so they may be in the wrong letter case.
	Policy node.Policy

	featureGates                 map[string]bool
	reservedCPUs                 string
	kubeReserved, systemReserved map[corev1.ResourceName]string
	kubeCgroup, systemCgroup     string
	evictionHard                 map[string]string
	mergesDefaultEviction        bool
	reservedMemory               []memoryReservation
	maxPods, podsPerCore         int32

	keys  object
	known knowledge
	// problems says why the kubelet cannot load the files.
	problems []string
}

type memoryReservation struct {
	Zone   int32                            `json:"numaNode"`
	Limits map[corev1.ResourceName]quantity `json:"limits"`
}

// knowledge is how much of a configuration is known. An absent key has its default only if the flags are known too.
type knowledge int

const (
	// knowsPolicy is the case for an old snapshot, and where the files have since been overwritten.
	knowsPolicy knowledge = iota
	knowsFiles
	knowsFilesAndFlags
)

// The keys that several checks name.
const (
	topologyPolicyKey  = "topologyManagerPolicy"
	scopeKey           = "topologyManagerScope"
	topologyOptionsKey = "topologyManagerPolicyOptions"
	cpuPolicyKey       = "cpuManagerPolicy"
	cpuOptionsKey      = "cpuManagerPolicyOptions"
	memoryPolicyKey    = "memoryManagerPolicy"
	featureGatesKey    = "featureGates"
	reservedCPUsKey    = "reservedSystemCPUs"
	reservedMemoryKey  = "reservedMemory"
	kubeReservedKey    = "kubeReserved"
	systemReservedKey  = "systemReserved"
	evictionHardKey    = "evictionHard"
)

// field is where the value of one key is decoded to.
type field struct {
	decode func(json.RawMessage) error
	// wants describes the type to someone who wrote another.
	wants string
}

func fieldAt[T any](target *T, wants string) field {
	// This decoder heeds the letter case of keys, as the kubelet's does.
	return field{func(value json.RawMessage) error { return utiljson.Unmarshal(value, target) }, wants}
}

func (c *Config) fields() map[string]field {
	const (
		text   = "a string, so put a number in quotes"
		texts  = "keys with strings, so put numbers, true and false in quotes"
		number = "a whole number"
	)
	return map[string]field{
		topologyPolicyKey:              fieldAt(&c.Policy.Topology, text),
		scopeKey:                       fieldAt(&c.Policy.Scope, text),
		topologyOptionsKey:             fieldAt(&c.Policy.TopologyOptions, texts),
		cpuPolicyKey:                   fieldAt(&c.Policy.CPU, text),
		cpuOptionsKey:                  fieldAt(&c.Policy.CPUOptions, texts),
		memoryPolicyKey:                fieldAt(&c.Policy.Memory, text),
		featureGatesKey:                fieldAt(&c.featureGates, "keys with true or false, without quotes"),
		reservedCPUsKey:                fieldAt(&c.reservedCPUs, text),
		reservedMemoryKey:              fieldAt(&c.reservedMemory, "a list such as [{numaNode: 0, limits: {memory: 1Gi}}]"),
		kubeReservedKey:                fieldAt(&c.kubeReserved, texts),
		systemReservedKey:              fieldAt(&c.systemReserved, texts),
		evictionHardKey:                fieldAt(&c.evictionHard, texts),
		"kubeReservedCgroup":           fieldAt(&c.kubeCgroup, text),
		"systemReservedCgroup":         fieldAt(&c.systemCgroup, text),
		"mergeDefaultEvictionSettings": fieldAt(&c.mergesDefaultEviction, "true or false, without quotes"),
		"maxPods":                      fieldAt(&c.maxPods, number),
		"podsPerCore":                  fieldAt(&c.podsPerCore, number),
	}
}

// decode takes the keys that the checks need, and notes each that has the wrong type.
func decode(keys object) Config {
	c := Config{keys: keys}
	fields := c.fields()
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if field, isField := fields[key]; isField && field.decode(keys[key]) != nil {
			c.problems = append(c.problems, fmt.Sprintf("%s is %.200s, and must be %s", key, encode(keys[key]), field.wants))
		}
	}
	return c
}

// resolve merges the main file, the drop-ins and the flags as the kubelet does.
func resolve(written node.KubeletConfig, known knowledge) Config {
	var problems []string
	files := written.DropIns
	if written.Main != nil {
		var main object
		_ = json.Unmarshal(written.Main.Content, &main) // The merge below reports content that is no object.
		// The kubelet decodes the main file on its own, so no drop-in can mend a wrong type there.
		problems = decode(main).problems
		file := *written.Main
		if main != nil && known != knowsPolicy {
			file.Content = encode(withDefaultEviction(main))
		}
		files = slices.Concat([]node.ConfigFile{file}, files)
	}
	merged := []byte("{}")
	for _, file := range files {
		problem := file.Problem
		if patched, err := jsonpatch.MergePatch(merged, file.Content); err == nil {
			merged = patched
		} else {
			problem = cmp.Or(problem, err.Error())
		}
		if problem != "" {
			problems = append(problems, "it cannot load "+file.Path+": "+problem)
		}
	}
	keys := object{}
	_ = json.Unmarshal(merged, &keys) // The merge has written this JSON.
	c := decode(withFlags(keys, written.Flags))
	c.known = known
	c.problems = append(problems, without(c.problems, problems)...)
	c.Policy.Topology = cmp.Or(c.Policy.Topology, node.TopologyNone)
	c.Policy.Scope = cmp.Or(c.Policy.Scope, node.ContainerScope)
	c.Policy.CPU = cmp.Or(c.Policy.CPU, node.CPUNone)
	c.Policy.Memory = cmp.Or(c.Policy.Memory, node.MemoryNone)
	return c
}

// withDefaultEviction adds the kubelet's thresholds to a main file that has none, or asks for them to be merged.
// This comes before the drop-ins, so a drop-in's thresholds add to the defaults while the main file's replace them.
func withDefaultEviction(main object) object {
	c := decode(main)
	if c.evictionHard != nil && !c.mergesDefaultEviction || len(c.problems) > 0 {
		return main
	}
	thresholds := maps.Clone(defaultEvictionHard)
	maps.Copy(thresholds, c.evictionHard)
	main[evictionHardKey] = encode(thresholds)
	return main
}

// withFlags lets each flag replace its whole key. Only feature gates are merged with those of the files.
func withFlags(keys, flags object) object {
	for key, value := range flags {
		if gates, err := jsonpatch.MergePatch(keys[key], value); key == featureGatesKey && err == nil {
			value = gates
		}
		keys[key] = value
	}
	return keys
}

func policyOnly(policy node.Policy) Config { return Config{Policy: policy} }

func knowledgeOf(written *node.KubeletConfig) knowledge {
	if written.KnowsFlags {
		return knowsFilesAndFlags
	}
	return knowsFiles
}

// wasRead is false for an old snapshot, and where the exporter found neither files nor flags.
func wasRead(written *node.KubeletConfig) bool {
	return written != nil && (written.Unread == "" || written.Main != nil || len(written.DropIns) > 0)
}

// Running returns the configuration that the node's kubelet started with, as far as that is known.
func Running(reading *node.Reading) Config {
	written := reading.Config
	if edit := reading.ConfigEdit; edit != nil {
		written = edit.Before
		if !wasRead(written) && edit.PolicyIsUnconfirmed {
			return Config{}
		}
	}
	if !wasRead(written) {
		return policyOnly(reading.Policy)
	}
	return resolve(*written, knowledgeOf(written))
}
