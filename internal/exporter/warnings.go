package exporter

import (
	"fmt"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
)

// warn logs the warnings that are new in this cycle, and the kubelet's policies when they change.
func (e *Exporter) warn(c *Cycle) {
	report, cluster := c.Report, c.Cluster
	warnings := slices.Concat(report.Warnings, e.options.Scanner.Warnings())
	if cluster.Pods.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of pods: the fingerprint is taken from the kubelet's list. "+
			"It then differs from the scheduler's once a pod has finished, and still matches while a bound pod awaits admission")
	}
	if cluster.Node.Status == kube.Forbidden {
		warnings = append(warnings, "the role allows no list and watch of nodes: "+
			"the object gets no owner, and a failed device plugin shows at the next poll")
	}
	e.warnings.Set(warnings...)

	if policy := report.Reading.Policy; policy.Source != "" {
		if summary := fmt.Sprint(policy); summary != e.loggedPolicy {
			e.loggedPolicy = summary
			e.options.Log.Info("kubelet policies", "source", policy.Source, "topology", policy.Topology,
				"scope", policy.Scope, "cpu", policy.CPU, "memory", policy.Memory)
		}
	}
}
