// Package preflight tells what a restart of the kubelet would do to the pods that run. It is pure.
//
// A restarted kubelet admits every pod again, under the configuration that it finds, and kills those that do not pass.
package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Result is the answer for one node. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	Changes    []Change   `json:"changes"`
	Casualties []Casualty `json:"casualties"`
	// Obstacle is why the kubelet would not start at all. No pod is judged then.
	Obstacle string `json:"obstacle,omitempty"`
}

// Change is one key of the kubelet's configuration that the restart would change. An absent value is empty.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s from %s to %s", c.Key, cmp.Or(c.From, "unset"), cmp.Or(c.To, "unset"))
}

// Casualty is a pod that the kubelet would kill or, unless IsCertain, might.
type Casualty struct {
	Pod       node.PodName     `json:"pod"`
	IsCertain bool             `json:"certain"`
	Reason    admission.Reason `json:"reason"`
	Container string           `json:"container,omitempty"`
	Detail    string           `json:"detail"`
}

// Next returns the policy that the kubelet would start with: the one that waits in its files, else the one that it has.
func Next(reading *node.Reading) node.Policy {
	return *cmp.Or(reading.WaitingPolicy, &reading.Policy)
}

// Check judges a restart with the policy next.
func Check(report *accounting.Report, next node.Policy) Result {
	result := Result{Changes: changes(report.Reading.Policy, next), Casualties: []Casualty{}}
	for _, change := range result.Changes {
		if file, isRecorded := recordedIn[change.Key]; isRecorded {
			result.Obstacle = fmt.Sprintf("the kubelet would not start, since its %s is for another %s; drain the node, and remove that file", file, change.Key)
			return result
		}
	}
	for _, c := range admission.Restart(report, next) {
		result.Casualties = append(result.Casualties, Casualty{c.Pod, c.Verdict == admission.Rejected, c.Reason, c.Container, c.Detail})
	}
	slices.SortFunc(result.Casualties, func(a, b Casualty) int { return a.Pod.Compare(b.Pod) })
	return result
}

// recordedIn has the keys that a manager's state file rests on. The kubelet exits if they disagree.
var recordedIn = map[string]node.StateFile{
	"cpuManagerPolicy": node.CPUFile,
	"cpuManagerPolicyOptions.strict-cpu-reservation": node.CPUFile,
	"memoryManagerPolicy":                            node.MemoryFile,
}

func changes(from, to node.Policy) []Change {
	all := []Change{
		{"topologyManagerPolicy", string(from.Topology), string(to.Topology)},
		{"topologyManagerScope", string(from.Scope), string(to.Scope)},
		{"cpuManagerPolicy", string(from.CPU), string(to.CPU)},
		{"memoryManagerPolicy", string(from.Memory), string(to.Memory)},
	}
	all = append(all, optionChanges("topologyManagerPolicyOptions", from.TopologyOptions, to.TopologyOptions)...)
	all = append(all, optionChanges("cpuManagerPolicyOptions", from.CPUOptions, to.CPUOptions)...)
	return slices.DeleteFunc(all, func(c Change) bool { return c.From == c.To })
}

func optionChanges(key string, from, to map[string]string) (all []Change) {
	both := map[string]string{}
	maps.Copy(both, from)
	maps.Copy(both, to)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		// An option that is not set is false.
		if cmp.Or(from[name], "false") != cmp.Or(to[name], "false") {
			all = append(all, Change{key + "." + name, from[name], to[name]})
		}
	}
	return all
}

// IsSafe tells that the kubelet would start, and keep every pod.
func (r Result) IsSafe() bool { return r.Obstacle == "" && len(r.Casualties) == 0 }

// SpellChanges returns the changes as a list in a sentence.
func (r Result) SpellChanges() string {
	var parts []string
	for _, change := range r.Changes {
		parts = append(parts, change.String())
	}
	return strings.Join(parts, ", ")
}

// Summary says in one clause what the restart would do, and names the first few pods.
func (r Result) Summary() string {
	switch {
	case r.Obstacle != "":
		return r.Obstacle
	case r.IsSafe():
		return "a restart would kill no pod"
	}
	var names []string
	for _, c := range r.Casualties {
		name := fmt.Sprintf("%s (%s)", c.Pod, c.Reason)
		if !c.IsCertain {
			name = "perhaps " + name
		}
		names = append(names, name)
	}
	return "a restart would kill " + units.Abridge(names)
}
