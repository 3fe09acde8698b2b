package survey

import (
	"cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// These causes are the survey's own. The others are those of the gate.
const (
	NothingPinned placement.Cause = "notAligned"
	DeadPlugin    placement.Cause = "deadDevicePlugin"
	Mismatch      placement.Cause = "fingerprintDiffers"
	RuledOut      placement.Cause = "ruledOut"
	// Stale is also for a node whose exporter is known to be silent.
	Stale = placement.ObjectObsolete
)

var causeOrder = []placement.Cause{
	placement.Fits, NothingPinned, placement.Uncertain,
	placement.PodsOnTheirWay, placement.Nominated, placement.Restarting, placement.ZonesUnknown,
	placement.NoZone, placement.NotAligned, placement.NoWholeCores, placement.NodeFull, placement.InvalidAnnotation,
	DeadPlugin, Mismatch, Stale, placement.ObjectMissing, RuledOut,
}

var summaries = map[placement.Cause]string{
	placement.Fits:          "the kubelet would admit it",
	NothingPinned:           "the pod is not Guaranteed, so nothing is aligned",
	placement.Uncertain:     "it may or may not fit",
	DeadPlugin:              "a device plugin that it needs is dead",
	Mismatch:                "the fingerprint does not match, so the scheduler keeps its own, lower numbers",
	Stale:                   "the object is stale, so its numbers are not used",
	placement.ObjectMissing: "the object is missing; is the exporter running?",
	RuledOut:                "the pod may not go there",
}

// Summary says the group's cause in words that hold for any node.
func (g Group) Summary() string { return cmp.Or(summaries[g.Cause], g.Cause.Summary()) }
