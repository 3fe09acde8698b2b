package metrics

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func (m *Metrics) observeFindings(findings []health.Finding) {
	for _, fault := range health.Published {
		for severity, isFailure := range map[string]bool{"failure": true, "warning": false} {
			value := 0.0
			if slices.ContainsFunc(findings, func(f health.Finding) bool { return f.Fault == fault && f.IsFailure == isFailure }) {
				value = 1
			}
			m.findings.WithLabelValues(string(fault), severity).Set(value)
		}
	}
}

// observeRejections counts each rejected pod once. Those in the first list are from before this exporter's start.
func (m *Metrics) observeRejections(reading *node.Reading) {
	if !reading.TrustsPodObjects() {
		return
	}
	rejected := sets.New[types.UID]()
	for i := range reading.PodObjects {
		pod := &reading.PodObjects[i]
		if pod.RejectedFor == "" {
			continue
		}
		rejected.Insert(pod.Metadata.UID)
		if m.rejected != nil && !m.rejected.Has(pod.Metadata.UID) {
			m.rejections.WithLabelValues(pod.RejectedFor).Inc()
		}
	}
	m.rejected = rejected
}
