package fit

import (
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Remedy has two ways to make a rejected pod fit. Either is enough, and either is empty if it cannot help.
type Remedy struct {
	LargestRequests []explain.Request    `json:"largestRequests,omitempty"`
	EndPods         *admission.Clearance `json:"endPods,omitempty"`
}

func remedyFor(kubelet *admission.Node, pod *node.Pod) *Remedy {
	return &Remedy{explain.LargestRequests(kubelet, pod), kubelet.MakeRoom(pod)}
}

func (r Remedy) lines() []string {
	smaller := "No smaller request was found that would fit."
	if len(r.LargestRequests) > 0 {
		smaller = "Ask for less: " + explain.SpellRequests(r.LargestRequests) + "."
	}
	if r.EndPods == nil {
		return []string{smaller, "Ending other pods would not help: it does not fit on this node even alone."}
	}
	var names []string
	for _, name := range r.EndPods.Pods {
		names = append(names, name.String())
	}
	ending := "End " + screen.Count(len(names), "pod") + ": " + strings.Join(names, ", ") + "."
	if !r.EndPods.IsFewest {
		ending += " Fewer might do, but there are too many sets to try."
	}
	return []string{smaller, ending}
}
