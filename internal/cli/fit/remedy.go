package fit

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Remedy has the ways to make a rejected pod fit. Any one is enough, and each is empty if it cannot help.
type Remedy struct {
	// LargestRequests are the largest requests that fit below the pod's own. LargerRequests are the smallest that fit
	// above them.
	LargestRequests []explain.Request `json:"largestRequests,omitempty"`
	LargerRequests  []explain.Request `json:"largerRequests,omitempty"`
	// FractionalRequests put containers on the shared CPUs.
	FractionalRequests []explain.Request `json:"fractionalRequests,omitempty"`
	EndPods            *advice.Clearance `json:"endPods,omitempty"`
	// DeadPlugin names a resource whose device plugin has to come back first. Nothing else is then advised.
	DeadPlugin corev1.ResourceName `json:"deadDevicePlugin,omitempty"`
	// Never tells that the pod as it is would not fit on the empty node either.
	Never bool `json:"never,omitempty"`
}

func remedyFor(report *node.Report, kubelet *admission.Node, pod *node.Pod) *Remedy {
	for _, request := range pod.Requests() {
		if request.Count > 0 && health.IsPluginDead(report.Inventory, request.Name, report.Offers(request.Name)) {
			return &Remedy{DeadPlugin: request.Name}
		}
	}
	return &Remedy{
		LargestRequests:    explain.LargestRequests(kubelet, pod),
		LargerRequests:     explain.RequestsOf(advice.Enlarge(kubelet, pod)),
		FractionalRequests: explain.RequestsOf(advice.Unpin(kubelet, pod)),
		EndPods:            advice.MakeRoom(kubelet, pod),
		Never:              advice.NeverAdmits(kubelet, pod),
	}
}

func (r Remedy) lines() (lines []string) {
	if r.DeadPlugin != "" {
		return []string{"On this node " + health.DeadPluginDetail(r.DeadPlugin) + ".", health.DeadDevicePlugin.Remedy()}
	}
	if len(r.LargestRequests) > 0 {
		lines = append(lines, "Ask for less: "+explain.SpellRequests(r.LargestRequests)+".")
	}
	if len(r.LargerRequests) > 0 {
		lines = append(lines, "Ask for more: "+explain.SpellRequests(r.LargerRequests)+".")
	}
	if len(r.FractionalRequests) > 0 {
		lines = append(lines, "Run on shared CPUs: "+explain.SpellRequests(r.FractionalRequests)+".")
	}
	if len(lines) == 0 {
		lines = append(lines, "No other request was found that would fit.")
	}
	return append(lines, r.ending())
}

func (r Remedy) ending() string {
	switch {
	case r.Never:
		return "Ending other pods would not help: as it is, the pod can never fit here, even when the node is empty."
	case r.EndPods == nil:
		return "No set of pods was found whose end is sure to make room."
	}
	var names []string
	for _, name := range r.EndPods.Pods {
		names = append(names, name.String())
	}
	ending := "End " + units.Count(len(names), "pod") + ": " + strings.Join(names, ", ") + "."
	if !r.EndPods.IsFewest {
		ending += " Fewer might do, but there are too many sets to try."
	}
	return ending
}
