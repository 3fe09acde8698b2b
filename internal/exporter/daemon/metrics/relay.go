package metrics

import "github.com/prometheus/client_golang/prometheus"

// AddRelay adds the gauge that tells whether the relay's copies are current. check is called at each scrape.
func (m *Metrics) AddRelay(node string, check func() error) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rte_relay_up", Help: "Whether the relay's copies of the kubelet's files are current.",
		ConstLabels: prometheus.Labels{"node": node},
	}, func() float64 {
		if check() != nil {
			return 0
		}
		return 1
	}))
}
