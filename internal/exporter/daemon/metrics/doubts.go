package metrics

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// The reasons of rte_torn_readings_total that are about one pod.
const (
	podMissing    ledger.Reason = "pod_missing"
	podIncomplete ledger.Reason = "pod_incomplete"
)

// observeDoubts is the one place where a label names a pod. Such pods are few, and an operator has to find them.
func (m *Metrics) observeDoubts(report *node.Report) {
	inDoubt := map[[3]string]bool{}
	lacks := map[ledger.Reason]bool{}
	lost := 0.0
	for _, pod := range report.Pods {
		if pod.Doubt == node.NoDoubt {
			continue
		}
		isMissing := pod.Doubt == node.Lost || pod.Doubt == node.NeverListed
		if isMissing {
			lacks[podMissing] = true
		} else {
			lacks[podIncomplete] = true
		}
		if pod.IsOverdue(report.Reading.At) {
			labels := [3]string{pod.Name.Namespace, pod.Name.Name, string(pod.Doubt)}
			inDoubt[labels] = true
			m.podsInDoubt.WithLabelValues(labels[:]...).Set(1)
			if isMissing {
				lost++
			}
		}
	}
	for labels := range m.inDoubt {
		if !inDoubt[labels] {
			m.podsInDoubt.DeleteLabelValues(labels[:]...)
		}
	}
	m.inDoubt = inDoubt
	m.lostPods.Set(lost)
	for reason := range lacks {
		if !report.Reading.SkippedList {
			m.tornReadings.WithLabelValues(string(reason)).Inc()
		}
	}
}
