// Package monitor finds the faults of a node that its exporter publishes, such as a dead device plugin. It is pure.
// Start at Monitor.Update.
package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// restartsWithin is how long a device plugin or the relay may be down before that is reported. Both are down for a moment
// whenever they or the kubelet restart.
const restartsWithin = 10 * time.Second

// patience is how long each fault must last before it is published. Any other is published at once.
var patience = map[health.Fault]time.Duration{
	health.DeadDevicePlugin:     restartsWithin,
	health.DeadRelay:            restartsWithin,
	health.LeakedCPUs:           node.OverdueAfter,
	health.KubeletWouldNotStart: node.OverdueAfter,
}

// Monitor finds a node's faults, from one report to the next. The zero Monitor has seen none.
type Monitor struct {
	since map[health.Fault]time.Time
	// served has every resource that the zones have listed.
	served []corev1.ResourceName
	// harmless is the last configuration under which the next start showed no fault, and harmlessAt is when.
	harmless   configVersion
	harmlessAt time.Time
}

// configVersion changes whenever the kubelet's files are read anew, or are found to be edited.
type configVersion struct {
	config   *node.KubeletConfig
	isEdited bool
}

// recheckAfter spaces out the checks of a harmless configuration, each of which costs more than the rest of a cycle.
const recheckAfter = time.Second

// Update returns the findings that have lasted long enough to publish, and the time at which the next one will have, or
// zero. The text of a finding stays the same while its fault lasts, because any change would cost a write.
func (m *Monitor) Update(report *node.Report, relayErr error) (findings []health.Finding, changesAt time.Time) {
	now := report.Reading.At
	since := map[health.Fault]time.Time{}
	for _, finding := range m.find(report, relayErr) {
		since[finding.Fault] = cmp.Or(m.since[finding.Fault], now)
		dueAt := since[finding.Fault].Add(patience[finding.Fault])
		if !dueAt.After(now) {
			findings = append(findings, finding)
		} else {
			changesAt = backoff.Earliest(changesAt, dueAt)
		}
	}
	m.since = since
	return findings, changesAt
}

func (m *Monitor) find(report *node.Report, relayErr error) []health.Finding {
	listed := report.Listed()
	for _, name := range listed {
		if !slices.Contains(m.served, name) {
			m.served = append(m.served, name)
		}
	}
	findings := health.DeadPlugins(report.Inventory, listed, m.served)
	findings = append(findings, m.checkNextStart(report)...)
	if relayErr != nil {
		findings = append(findings, health.Finding{Fault: health.DeadRelay, IsFailure: true, Detail: relayErr.Error()})
	}
	var inDoubt []string
	for _, pod := range report.Pods {
		if pod.IsOverdue(report.Reading.At) {
			inDoubt = append(inDoubt, fmt.Sprintf("%s (%s)", pod.Name, pod.Doubt))
		}
	}
	if len(inDoubt) > 0 {
		findings = append(findings, health.Finding{Fault: health.PodsInDoubt, IsFailure: true, Detail: units.Abridge(inDoubt)})
	}
	if len(report.LeakedCPUs) > 0 {
		findings = append(findings, health.Finding{Fault: health.LeakedCPUs, Detail: node.LeakWarning(report.LeakedCPUs)})
	}
	return findings
}

// checkNextStart judges a new configuration at once. A fault that only the state files show may wait for a later cycle.
func (m *Monitor) checkNextStart(report *node.Report) []health.Finding {
	reading := report.Reading
	version := configVersion{reading.Config, reading.ConfigEdit != nil}
	if version == m.harmless && reading.At.Sub(m.harmlessAt) < recheckAfter {
		return nil
	}
	findings := nextStart(report)
	if len(findings) == 0 {
		m.harmless = version
		m.harmlessAt = reading.At
	}
	return findings
}

// nextStart reports what the next start of the kubelet would bring. A crash or a reboot causes one without notice.
func nextStart(report *node.Report) []health.Finding {
	if report.Reading.ConfigEdit == nil {
		if obstacle := preflight.StateObstacle(report); obstacle != "" {
			return []health.Finding{{Fault: health.KubeletWouldNotStart, IsFailure: true, Detail: obstacle}}
		}
		return nil
	}
	result := preflight.Check(report, preflight.Question{})
	if len(result.Changes) == 0 && result.Obstacle == "" {
		return nil
	}
	outcome := result.Summary()
	if !result.IsSafe() && !result.IsHarmful() {
		// What cannot be judged includes each pod that is being admitted, and new words would cost a write each time.
		outcome = "a restart is not known to be safe"
	}
	detail := cmp.Or(result.SpellChanges(), "its files were edited") + "; " + outcome
	return []health.Finding{{Fault: health.WaitingConfig, IsFailure: result.IsHarmful(), Detail: detail}}
}
