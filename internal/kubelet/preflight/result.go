package preflight

import (
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Result is the answer for one node. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	Changes    []startup.Change `json:"changes"`
	Casualties []Casualty       `json:"casualties"`
	// Obstacle is why the kubelet would not start at all. No pod is judged then.
	Obstacle string `json:"obstacle,omitempty"`
	// Unjudged names what could still keep the kubelet from starting or kill a pod, and cannot be judged.
	Unjudged []string `json:"unjudged,omitempty"`
	// Reboot tells that the answer is for a reboot, and not for a restart of the kubelet alone.
	Reboot bool `json:"reboot,omitempty"`
	// Notes has what the reader should know besides. They do not make the answer unsafe.
	Notes []string `json:"notes,omitempty"`
}

// Casualty is a pod that the kubelet would kill or, unless IsCertain, might.
type Casualty struct {
	Pod       node.PodName     `json:"pod"`
	IsCertain bool             `json:"certain"`
	Reason    admission.Reason `json:"reason"`
	Container string           `json:"container,omitempty"`
	Detail    string           `json:"detail"`
}

func spellObstacles(obstacles []string) string {
	return "the kubelet would not start, since " + strings.Join(obstacles[:min(len(obstacles), units.MostNamed)], "; and since ")
}

// IsSafe tells that the kubelet is sure to start, and to keep every pod.
func (r Result) IsSafe() bool { return !r.IsHarmful() && len(r.Unjudged) == 0 }

// IsHarmful tells that the kubelet would not start, or that some pod is at risk.
func (r Result) IsHarmful() bool { return r.Obstacle != "" || len(r.Casualties) > 0 }

// SpellChanges returns the changes as a list in a sentence.
func (r Result) SpellChanges() string { return units.Abridge(r.Changes) }

// Event returns "a restart" or "a reboot".
func (r Result) Event() string {
	if r.Reboot {
		return "a reboot"
	}
	return "a restart"
}

// Summary says in one clause what would happen, and names the first few pods.
func (r Result) Summary() string {
	switch {
	case r.Obstacle != "":
		return r.Obstacle
	case r.IsSafe() && r.Reboot:
		return "after a reboot the kubelet would admit every pod again"
	case r.IsSafe():
		return "a restart would kill no pod"
	case !r.IsHarmful():
		return r.Event() + " is not known to be safe, since preflight cannot judge " + units.Abridge(r.Unjudged)
	}
	var names []string
	for _, c := range r.Casualties {
		name := fmt.Sprintf("%s (%s)", c.Pod, c.Reason)
		if !c.IsCertain {
			name = "perhaps " + name
		}
		names = append(names, name)
	}
	return r.Event() + " would kill " + units.Abridge(names)
}
