package doctor

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// restartCost is the sentence that ends each advice to restart the kubelet. A restart admits every pod again.
// policy, unless it is empty, is the one that the advice sets.
func (e *examination) restartCost(policy node.TopologyPolicy) string {
	if e.report == nil || !e.report.Reading.HasPodObjects || e.snapshot.History.Incomplete != nil {
		return " Which pods a restart would kill is not known, so drain the node first."
	}
	next := preflight.Next(e.report.Reading)
	if policy != "" {
		next.Topology = policy
	}
	result := preflight.Check(e.report, next)
	if len(result.Casualties) > 0 {
		return " But " + result.Summary() + ", so drain the node first."
	}
	return " As things stand, " + result.Summary() + "."
}

// checkWaitingPolicy fails where the next restart does harm, since a crash or a reboot brings one without notice.
func (e *examination) checkWaitingPolicy(waiting node.Policy) Finding {
	result := preflight.Check(e.report, waiting)
	detail := "the kubelet has not been restarted since its configuration changed: " + result.SpellChanges()
	if result.IsSafe() {
		return configCheck.warn(detail, "Restart the kubelet, or undo the change."+e.restartCost(""))
	}
	return configCheck.fail(detail+"; "+result.Summary(), "Undo the change in "+waiting.Source+", or drain the node before the kubelet restarts.")
}
