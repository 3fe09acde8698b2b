package startup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Change is one key whose value differs between two configurations. An absent value is empty.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

func (c Change) String() string {
	if strings.HasPrefix(cmp.Or(c.From, c.To), digestPrefix) {
		return fmt.Sprintf("%.120s", c.Key)
	}
	return fmt.Sprintf("%.120s from %.80s to %.80s", c.Key, cmp.Or(c.From, "unset"), cmp.Or(c.To, "unset"))
}

var policyKeys = []string{topologyPolicyKey, scopeKey, cpuPolicyKey, memoryPolicyKey, topologyOptionsKey, cpuOptionsKey}

// Changes returns the keys that are known to differ, with the managers' policies first. It returns none if the
// kubelet cannot load next, since every key of the broken file would then look as if it had been removed.
func Changes(running, next Config) []Change {
	if len(next.problems) > len(running.problems) {
		return []Change{}
	}
	from, to := running.Policy, next.Policy
	changes := slices.DeleteFunc([]Change{
		{topologyPolicyKey, string(from.Topology), string(to.Topology)},
		{scopeKey, string(from.Scope), string(to.Scope)},
		{cpuPolicyKey, string(from.CPU), string(to.CPU)},
		{memoryPolicyKey, string(from.Memory), string(to.Memory)},
	}, func(c Change) bool { return c.From == c.To || c.From == "" })
	if from.Topology != "" {
		changes = append(changes, differences(optionValues(from), optionValues(to))...)
	}
	if running.known != knowsPolicy {
		changes = append(changes, differences(running.otherValues(), next.otherValues())...)
	}
	return changes
}

// optionValues leaves out the options that are false, which is the same as not set.
func optionValues(policy node.Policy) map[string]string {
	values := flatten(object{topologyOptionsKey: encode(policy.TopologyOptions), cpuOptionsKey: encode(policy.CPUOptions)})
	maps.DeleteFunc(values, func(_, value string) bool { return value == "false" })
	return values
}

// otherValues returns every value but the managers' policies and options.
func (c Config) otherValues() map[string]string {
	others := maps.Clone(c.keys)
	maps.DeleteFunc(others, func(key string, _ json.RawMessage) bool { return slices.Contains(policyKeys, key) })
	return flatten(others)
}

// flatten returns each value under its dotted path, such as evictionHard.memory.available.
func flatten(keys object) map[string]string {
	values := map[string]string{}
	var add func(prefix string, keys object, depth int)
	add = func(prefix string, keys object, depth int) {
		for key, value := range keys {
			var inner object
			var text string
			switch {
			case depth < maxDepth && json.Unmarshal(value, &inner) == nil:
				add(prefix+key+".", inner, depth+1)
			case json.Unmarshal(value, &text) == nil:
				values[prefix+key] = text
			default:
				values[prefix+key] = string(encode(value))
			}
		}
	}
	add("", keys, 0)
	return values
}

func differences(from, to map[string]string) (changes []Change) {
	both := maps.Clone(from)
	maps.Copy(both, to)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if from[key] != to[key] {
			changes = append(changes, Change{key, from[key], to[key]})
		}
	}
	return changes
}

// judgedKeys are those whose every effect on a start and on admission some check covers, besides the routine keys.
var judgedKeys = []string{
	reservedCPUsKey, reservedMemoryKey, "maxPods", "podsPerCore",
	kubeReservedKey + ".cpu", kubeReservedKey + ".memory", systemReservedKey + ".cpu", systemReservedKey + ".memory",
	featureGatesKey + "." + cpuManager.alphaGate, featureGatesKey + "." + cpuManager.betaGate,
	featureGatesKey + "." + topologyManager.alphaGate, featureGatesKey + "." + topologyManager.betaGate,
}

// checkOtherKeys names the changed keys that no check covers. Any of them may have a value that the kubelet refuses.
func (c *check) checkOtherKeys() {
	var keys []string
	for _, change := range differences(c.running.otherValues(), c.next.otherValues()) {
		if !c.isJudged(change) {
			keys = append(keys, withCaseHint(fmt.Sprintf("%.120s", change.Key)))
		}
	}
	switch {
	case len(keys) == 0 || len(c.next.problems) > len(c.running.problems):
	case c.running.known == knowsPolicy:
		c.cannotJudge("%s, whose values at the kubelet's start are not known", units.Abridge(keys))
	default:
		for _, key := range keys {
			c.cannotJudge("the change to %s", key)
		}
	}
}

func (c *check) isJudged(change Change) bool {
	isPartOfSum := strings.HasPrefix(change.Key, kubeReservedKey) || strings.HasPrefix(change.Key, systemReservedKey)
	if isPartOfSum && c.next.known == knowsPolicy {
		// The other parts of the sum are not known.
		return false
	}
	if _, isRoutine := routineKeys[change.Key]; isRoutine || slices.Contains(judgedKeys, change.Key) {
		return true
	}
	signal, isThreshold := strings.CutPrefix(change.Key, evictionHardKey+".")
	if !isThreshold {
		return false
	}
	if c.running.known == knowsPolicy {
		return change.To == defaultEvictionHard[signal]
	}
	// A higher threshold may evict pods, which depends on how much memory they use.
	from, _ := c.running.evictionBytes(c.machine)
	to, _ := c.next.evictionBytes(c.machine)
	return signal == memorySignal && to <= from
}

// withCaseHint points out a key that was meant to be another. The kubelet ignores it in the main file, and in a
// drop-in it heeds it only if nothing else sets that key.
func withCaseHint(key string) string {
	first, _, _ := strings.Cut(key, ".")
	for meant := range new(Config).fields() {
		if first != meant && strings.EqualFold(first, meant) {
			return key + " (the kubelet spells it " + meant + ")"
		}
	}
	return key
}
