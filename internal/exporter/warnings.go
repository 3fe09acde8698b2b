package exporter

import (
	"fmt"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

// warn logs what is new among the things that the exporter goes without.
func (e *Exporter) warn(report *accounting.Report, cluster kube.Cluster) {
	warnings := slices.Concat(report.Warnings, e.options.Scanner.Warnings())
	if cluster.Pods.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of pods: the fingerprint is taken from the kubelet's list, which a finished pod makes differ from the scheduler's, and it still matches while a bound pod awaits admission")
	}
	if cluster.Node.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of nodes: the object gets no owner, and a failed device plugin shows at the next poll")
	}
	if cluster.Topology.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no watch of noderesourcetopologies: a deleted or edited object is restored at the next poll")
	}
	if heartbeat := &e.writer.heartbeat; heartbeat.err != nil {
		warnings = append(warnings, fmt.Sprintf("noderesourcetopologies cannot be listed to count the nodes: the heartbeat assumes %d", heartbeat.nodes))
	}
	if e.writer.rival.IsActive(time.Now()) {
		warnings = append(warnings, "someone keeps overwriting the object, so restoring it backs off: is another exporter running on this node?")
	}
	e.warnings.Set(warnings...)

	if policy := report.Reading.Policy; policy.Source != "" && !report.Reading.SkippedList {
		if summary := fmt.Sprint(policy); summary != e.loggedPolicy {
			e.loggedPolicy = summary
			e.options.Log.Info("kubelet policies", "source", policy.Source, "topology", policy.Topology, "scope", policy.Scope, "cpu", policy.CPU, "memory", policy.Memory)
		}
	}
}
