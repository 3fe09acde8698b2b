package nodecheck

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const startCheck Check = "next start"

// restartCost returns the sentence that ends any advice to restart the kubelet: what preflight says of that restart.
// policy is the topology policy that the advice sets, or empty if it sets none.
func (e *examination) restartCost(policy node.TopologyPolicy) string {
	if e.report == nil || !e.report.Reading.HasPodObjects || e.snapshot.History.Incomplete != nil {
		return " Which pods a restart would kill is not known, so drain the node first."
	}
	result := preflight.Check(e.report, preflight.Question{Candidate: startup.Candidate{Topology: policy}})
	if !result.IsSafe() {
		return " But " + result.Summary() + ", so drain the node first."
	}
	return " As things stand, " + result.Summary() + "."
}

// checkWaitingChange fails where the next restart does harm, since a crash or a reboot brings one without notice.
// It returns false if no change is known to wait in the kubelet's files.
func (e *examination) checkWaitingChange() (Result, bool) {
	if e.report == nil || e.report.Reading.ConfigEdit == nil {
		return Result{}, false
	}
	result := preflight.Check(e.report, preflight.Question{})
	detail := "the kubelet has not been restarted since its configuration changed"
	if len(result.Changes) > 0 {
		detail += ": " + result.SpellChanges()
	}
	switch {
	case result.Obstacle != "" || result.IsHarmful() && len(result.Changes) > 0:
		return configCheck.fail(detail+"; "+result.Summary(), "Undo the change, or drain the node before the kubelet restarts."), true
	case len(result.Changes) > 0 || e.report.Reading.ConfigEdit.Before == nil && !result.IsSafe():
		return configCheck.warn(detail, "Restart the kubelet, or undo the change."+e.restartCost("")), true
	}
	return Result{}, false
}

// checkNextStart finds what would keep the kubelet from starting although its configuration is as it was.
func (e *examination) checkNextStart() []Result {
	if e.report == nil || e.report.Reading.ConfigEdit != nil || e.snapshot.History.Incomplete != nil {
		return nil
	}
	if obstacle := preflight.Check(e.report, preflight.Question{}).Obstacle; obstacle != "" {
		return []Result{startCheck.fail(obstacle, health.KubeletWouldNotStart.Remedy())}
	}
	return nil
}
