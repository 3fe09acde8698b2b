package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// restartsWithin is how long a device plugin or the relay may be away. Both are for a moment at each restart.
const restartsWithin = 10 * time.Second

// patience is how long each fault must last before it is published. Any other is published at once.
var patience = map[Fault]time.Duration{DeadDevicePlugin: restartsWithin, DeadRelay: restartsWithin, LeakedCPUs: ledger.OverdueAfter}

// Monitor finds a node's faults, from one report to the next. The zero Monitor has seen none.
type Monitor struct {
	since map[Fault]time.Time
	// served has every resource that the zones have listed.
	served []corev1.ResourceName
}

// Update returns the findings that have lasted, and when time alone will add one, or zero.
// Their words stay the same for as long as the fault does, so that they cost no write.
func (m *Monitor) Update(report *accounting.Report, relayErr error) (findings []Finding, changesAt time.Time) {
	now := report.Reading.At
	since := map[Fault]time.Time{}
	for _, finding := range m.find(report, relayErr) {
		since[finding.Fault] = cmp.Or(m.since[finding.Fault], now)
		dueAt := since[finding.Fault].Add(patience[finding.Fault])
		if !dueAt.After(now) {
			findings = append(findings, finding)
		} else if changesAt.IsZero() || dueAt.Before(changesAt) {
			changesAt = dueAt
		}
	}
	m.since = since
	return findings, changesAt
}

func (m *Monitor) find(report *accounting.Report, relayErr error) []Finding {
	listed := report.Listed()
	for _, name := range listed {
		if !slices.Contains(m.served, name) {
			m.served = append(m.served, name)
		}
	}
	findings := DeadPlugins(report.Inventory, listed, m.served)
	if waiting := report.Reading.WaitingPolicy; waiting != nil {
		// A crash or a reboot brings a restart without notice.
		result := preflight.Check(report, *waiting)
		findings = append(findings, Finding{WaitingConfig, !result.IsSafe(), result.SpellChanges() + "; " + result.Summary()})
	}
	if relayErr != nil {
		findings = append(findings, Finding{DeadRelay, true, relayErr.Error()})
	}
	var inDoubt []string
	for _, pod := range report.Pods {
		if pod.IsOverdue(report.Reading.At) {
			inDoubt = append(inDoubt, fmt.Sprintf("%s (%s)", pod.Name, pod.Doubt))
		}
	}
	if len(inDoubt) > 0 {
		findings = append(findings, Finding{PodsInDoubt, true, units.Abridge(inDoubt)})
	}
	if len(report.LeakedCPUs) > 0 {
		findings = append(findings, Finding{LeakedCPUs, false, accounting.LeakWarning(report.LeakedCPUs)})
	}
	return findings
}
