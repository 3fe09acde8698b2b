package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// verb is the route that gave a verdict.
type verb string

const (
	filterVerb   verb = "filter"
	preemptVerb  verb = "preempt"
	bindVerb     verb = "bind"
	validateVerb verb = "validate"
)

type metrics struct {
	verdicts, wakes *prometheus.CounterVec
	holds           prometheus.Histogram
	badRequests     prometheus.Counter
}

func newMetrics(g *Gate, registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "topology_gate_ready", Help: "1 while the gate's copy of the cluster is current. Otherwise the webhook lets every pod through.",
	}, func() float64 {
		if g.Ready() != nil {
			return 0
		}
		return 1
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "topology_gate_waiting_pods", Help: "Pods that the filter left no node, and that the gate will wake.",
	}, func() float64 { return float64(g.waker.count()) })
	for _, obstacle := range []Verdict{NewNode, NoObject, Stale} {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "topology_gate_unjudged_nodes", Help: "Nodes that the gate cannot judge.", ConstLabels: prometheus.Labels{"cause": string(obstacle)},
		}, func() float64 { return float64(g.countNodes(obstacle)) })
	}
	m := &metrics{
		verdicts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "topology_gate_verdicts_total", Help: "Verdicts on one pod and one node.",
		}, []string{"verb", "verdict"}),
		wakes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "topology_gate_wakes_total", Help: "Annotations of waiting pods that there is room for.",
		}, []string{"result"}),
		holds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "topology_gate_binding_wait_seconds", Help: "How long the binding of a pod that may hold something waited for its verdict.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2, 3, 5},
		}),
		badRequests: with.NewCounter(prometheus.CounterOpts{
			Name: "topology_gate_bad_requests_total", Help: "Requests that were malformed or too large.",
		}),
	}
	// An alert on an increase misses a series that begins at 1.
	m.wakes.WithLabelValues("failed")
	for _, verdict := range []Verdict{Fits, NoZone, NoObject, Stale, CutOff} {
		m.count(filterVerb, verdict, 0)
		m.count(validateVerb, verdict, 0)
	}
	return m
}

func (m *metrics) count(v verb, verdict Verdict, nodes int) {
	m.verdicts.WithLabelValues(string(v), string(verdict)).Add(float64(nodes))
}

func (g *Gate) countNodes(obstacle Verdict) (count int) {
	look := g.situations()
	for _, m := range g.cluster.Members() {
		if m.Node != nil && look(m.Name).obstacle == obstacle {
			count++
		}
	}
	return count
}
