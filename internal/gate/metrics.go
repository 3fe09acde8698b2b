package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// verb is the route that gave a verdict.
type verb string

const (
	filterVerb   verb = "filter"
	preemptVerb  verb = "preempt"
	bindVerb     verb = "bind"
	validateVerb verb = "validate"
)

// The values of the labels result and evictor.
const (
	succeeded   = "ok"
	failed      = "failed"
	withdrawn   = "withdrawn"
	byGate      = "gate"
	byScheduler = "scheduler"
)

type metrics struct {
	verdicts, unjudged, wakes, nominations, preemptions, evictions *prometheus.CounterVec

	holds       prometheus.Histogram
	badRequests prometheus.Counter
}

func newMetrics(g *Gate, registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	g.registerGauges(with)
	// Each series starts at zero, since an alert on an increase misses one that begins at 1.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := with.NewCounterVec(prometheus.CounterOpts{Name: "topology_gate_" + name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	m := &metrics{
		verdicts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "topology_gate_verdicts_total", Help: "Verdicts on one pod and one node.",
		}, []string{"verb", "verdict"}),
		unjudged:    counter("unjudged_bindings_total", "Pods that may hold a zone, and were bound without a verdict.", "cause"),
		wakes:       counter("wakes_total", "Annotations of waiting pods that there is room for.", "result", succeeded, failed),
		nominations: counter("nominations_total", "Changes of a waiting pod's nominated node.", "result", succeeded, withdrawn, failed),
		preemptions: counter("preemptions_total", "Pods for which victims were chosen, by who evicts them.", "evictor", byGate,
			byScheduler),
		evictions: counter("evictions_total", "Victims that the gate itself has deleted.", "result", succeeded, failed),
		holds: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "topology_gate_binding_wait_seconds",
			Help:    "How long the binding of a pod that may hold something waited for its verdict.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2, 3, 5},
		}),
		badRequests: with.NewCounter(prometheus.CounterOpts{
			Name: "topology_gate_bad_requests_total", Help: "Requests that were malformed or too large.",
		}),
	}
	for _, cause := range placement.Unjudged {
		m.unjudged.WithLabelValues(string(cause))
	}
	for _, cause := range []placement.Cause{
		placement.Fits, placement.NoZone, placement.Unconfirmed, placement.ObjectMissing, placement.ObjectObsolete, placement.GateCutOff,
	} {
		m.count(filterVerb, cause, 0)
		m.count(validateVerb, cause, 0)
	}
	return m
}

func (m *metrics) count(v verb, cause placement.Cause, nodes int) {
	m.verdicts.WithLabelValues(string(v), string(cause)).Add(float64(nodes))
}

func (g *Gate) registerGauges(with promauto.Factory) {
	gauge := func(name, help string, labels prometheus.Labels, value func() int) {
		options := prometheus.GaugeOpts{Name: "topology_gate_" + name, Help: help, ConstLabels: labels}
		with.NewGaugeFunc(options, func() float64 { return float64(value()) })
	}
	gauge("ready", "1 while the gate's copy of the cluster is current.", nil, func() int {
		if g.Ready() != nil {
			return 0
		}
		return 1
	})
	gauge("waiting_pods", "Pods that the extender or the webhook keeps waiting. Every gate counts them all.", nil, g.countWaiting)
	for _, cause := range []placement.Cause{placement.NewNode, placement.ObjectMissing, placement.ObjectObsolete} {
		gauge("unjudged_nodes", "Nodes that the gate cannot judge.", prometheus.Labels{"cause": string(cause)}, func() int {
			return g.countNodes(func(n placement.Node) bool { return n.Unjudged() == cause })
		})
	}
	gauge("silent_nodes", "Nodes that are judged by their Pods, since their object no longer follows those.", nil, func() int {
		return g.countNodes(placement.Node.IsSilent)
	})
}

func (g *Gate) countWaiting() (count int) {
	for _, pod := range g.cache.Unbound() {
		if wasRefused(pod) || g.waiting.has(pod) {
			count++
		}
	}
	return count
}

func (g *Gate) countNodes(counts func(placement.Node) bool) (count int) {
	for _, n := range g.nodes(anyNode) {
		if n.Node != nil && counts(n) {
			count++
		}
	}
	return count
}
