// Package metrics turns the loop's outcomes into Prometheus metrics. Start with New, which declares most of them.
package metrics

import (
	"errors"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/object"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

// Metrics is an exporter.Observer with a registry of its own.
type Metrics struct {
	registry *prometheus.Registry
	zones    *zoneCollector
	waste    *wasteCollector

	callFailures, writes, tornReadings, cycleFailures *prometheus.CounterVec
	operationDelay, wakeupDelay, source, podsInDoubt  *prometheus.GaugeVec
	lastSuccess, lostPods                             prometheus.Gauge
	latency                                           *prometheus.HistogramVec
	sizeRatio                                         prometheus.Histogram
	findings                                          *prometheus.GaugeVec
	rejections                                        *prometheus.CounterVec
	// rejected has the pods that have been counted. It is nil before the first list.
	rejected sets.Set[types.UID]
	// inDoubt has the labels that podsInDoubt shows.
	inDoubt map[[3]string]bool
}

// functionNames spells the kubelet's calls as existing dashboards expect.
var functionNames = map[string]string{"List": "list", "GetAllocatableResources": "get_allocatable_resources"}

// New returns the metrics of a node. draDevices is called at each scrape.
func New(nodeName string, draDevices func() []node.DRADevice) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), zones: newZoneCollector(), waste: &wasteCollector{offered: draDevices}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own := prometheus.WrapRegistererWithPrefix("rte_", prometheus.WrapRegistererWith(prometheus.Labels{"node": nodeName}, m.registry))
	own.MustRegister(m.zones, m.waste)
	factory := promauto.With(own)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}

	m.callFailures = counter("podresource_api_call_failures_total", "Failed calls to the kubelet.", "function_name")
	m.writes = counter("noderesourcetopology_writes_total", "Writes of the object.", "operation", "trigger")
	patchFailures := counter("noderesourcetopology_patch_failures_total",
		"Failed patches. Always 0, since the object is updated whole.", "trigger")
	m.sizeRatio = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "noderesourcetopology_patch_size_ratio", Help: "The share of the object that an update sent. Always 1.",
		Buckets: []float64{0.25, 0.5, 0.75, 1},
	})
	m.operationDelay = gauge("operation_delay_milliseconds", "How long the last scan or write took.", "operation_name", "trigger")
	m.wakeupDelay = gauge("wakeup_delay_milliseconds", "The time between the last two cycles.", "trigger")

	m.latency = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "publish_latency_seconds", Help: "The time from a cause to the end of its write.",
		Buckets: prometheus.ExponentialBuckets(0.002, 2, 15),
	}, []string{"trigger"})
	m.lastSuccess = gauge("last_success_timestamp_seconds", "When a cycle last worked, with or without a write.").WithLabelValues()
	m.tornReadings = counter("torn_readings_total", "Replies of the kubelet that lacked something.", "reason")
	m.cycleFailures = counter("cycle_failures_total", "Cycles that failed.", "stage")
	m.lostPods = gauge("lost_pods", "Live pods that the kubelet has stopped listing.").WithLabelValues()
	m.podsInDoubt = gauge("pod_in_doubt", "1 for each pod whose holdings have been in doubt for over 15 s.", "namespace", "pod", "reason")
	m.findings = gauge("finding", "1 for each fault that the exporter publishes.", "finding", "severity")
	m.rejections = counter("pods_rejected_total", "Pods that the kubelet did not admit.", "reason")
	m.source = gauge("fingerprint_source_info", "What the fingerprint's pods are taken from.", "source")
	gauge("build_info", "The exporter's release.", "version", "go_version").WithLabelValues(version.String(), runtime.Version()).Set(1)

	// Prometheus sees no increase in a counter that first appears at 1, so the known labels start at 0.
	startAtZero(m.callFailures, slices.Collect(maps.Values(functionNames))...)
	startAtZero(m.tornReadings, podMissing, podIncomplete, ledger.ManagerSilent, ledger.KubeletStarting)
	startAtZero(m.rejections, admission.TopologyAffinityError, admission.SMTAlignmentError, admission.UnexpectedAdmissionError,
		admission.OutOf(corev1.ResourceCPU), admission.OutOf(corev1.ResourceMemory))
	startAtZero(m.cycleFailures, exporter.Scan, exporter.Publish)
	startAtZero(patchFailures, nrtupdater.RTEUpdatePeriodic, nrtupdater.RTEUpdateReactive)
	return m
}

func startAtZero[T ~string](counter *prometheus.CounterVec, values ...T) {
	for _, value := range values {
		counter.WithLabelValues(string(value))
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	// A gzip writer takes a megabyte, to save a few kilobytes.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Observe counts a cycle.
func (m *Metrics) Observe(outcome exporter.Outcome) {
	trigger := string(object.ReasonOf(outcome.Wakeup))
	m.wakeupDelay.WithLabelValues(trigger).Set(milliseconds(outcome.Slept))
	if outcome.ScanTook > 0 {
		m.operationDelay.WithLabelValues("podresources_scan", trigger).Set(milliseconds(outcome.ScanTook))
	}
	if outcome.Incomplete != nil {
		m.tornReadings.WithLabelValues(string(outcome.Incomplete.Reason)).Inc()
	}
	if outcome.Report != nil {
		m.observeDoubts(outcome.Report)
		m.observeFindings(outcome.Findings)
		m.observeRejections(outcome.Report.Reading)
	}
	if outcome.Err != nil {
		m.cycleFailures.WithLabelValues(string(outcome.Failed)).Inc()
	}
	if call, ok := errors.AsType[*podres.CallError](outcome.CallErr); ok {
		m.callFailures.WithLabelValues(functionNames[call.Method]).Inc()
	}
	if outcome.Worked {
		m.lastSuccess.SetToCurrentTime()
		m.zones.set(outcome.Report.Zones)
		m.waste.set(outcome.Report)
	}
}

// ObserveWriter counts what the object's writer made of a cycle.
func (m *Metrics) ObserveWriter(result object.Result) {
	if trigger := string(result.Reason); result.Wrote != "" {
		m.writes.WithLabelValues(string(result.Wrote), trigger).Inc()
		m.operationDelay.WithLabelValues("node_resource_object_update", trigger).Set(milliseconds(result.Took))
		m.latency.WithLabelValues(trigger).Observe(result.Latency.Seconds())
	}
	if result.Wrote == object.Update {
		m.sizeRatio.Observe(1)
	}
	for _, source := range []nrt.Source{nrt.FromAPI, nrt.FromKubelet, nrt.Off} {
		if source == result.Fingerprint.Source {
			m.source.WithLabelValues(string(source)).Set(1)
		} else {
			m.source.DeleteLabelValues(string(source))
		}
	}
}

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}
