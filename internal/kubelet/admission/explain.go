package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// explain says why no set of zones is preferred by every resource.
func (a *attempt) explain(all []hints, sizes []int) string {
	var tiedTo node.ZoneSet
	var needs []string
	for i, h := range all {
		tiedTo |= h.tiedTo
		switch {
		case h.isEmpty() && a.hasStrays(h.resource):
			return fmt.Sprintf("the plugin of %s reports devices on a zone that this machine lacks, and those can never be aligned",
				h.resource)
		case h.isEmpty():
			return fmt.Sprintf("all zones together have too little %s free", h.resource)
		case sizes[i] == 0:
			return fmt.Sprintf("it needs more %s than any one zone has, even on an empty node", h.resource)
		}
		needs = append(needs, fmt.Sprintf("%d for %s", sizes[i], h.resource))
	}
	rule := "the restricted policy"
	if a.policy == node.BestEffort {
		rule = "alignment"
	}
	detail := "no single zone has all that it needs"
	switch {
	case slices.Min(sizes) != slices.Max(sizes):
		return rule + " wants every resource on the same zones, and on as few as it needs, but that is " +
			strings.Join(slices.Compact(needs), ", ")
	case sizes[0] > 1:
		detail = fmt.Sprintf("no %d zones together have all that it needs, and %s allows no more than an empty node would take",
			sizes[0], rule)
	case a.policy != node.SingleNUMANode:
		detail += ", and " + rule + " allows no more zones than an empty node would take"
	}
	if tiedTo != 0 {
		detail += "; it must also stay with what its init container " + a.tyingInit() + " got, on zone " + cpulist.Format(tiedTo.IDs())
	}
	return detail
}

// tyingInit names the first init container whose CPUs or devices are reusable. Later containers must stay on its zones.
func (a *attempt) tyingInit() string {
	for i, placed := range a.placements {
		if a.isInit(i) && (len(a.reusableCPUs) > 0 && placed.CPUZones != 0 || len(placed.Devices) > 0) {
			return placed.Container
		}
	}
	return ""
}

func (n *Node) hasStrays(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.Devices, func(kind node.DeviceKind) bool { return kind.Resource == name && kind.IsStray })
}
