package metrics

import (
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

var (
	largestCPUs   = prometheus.NewDesc("largest_pod_cpus", "The CPUs of the largest Guaranteed pod that one zone has room for.", nil, nil)
	largestMemory = prometheus.NewDesc("largest_pod_memory_bytes", "The memory that this pod could have.", nil, nil)
	stranded      = prometheus.NewDesc("zone_resource_stranded", "Free CPUs or devices that no Guaranteed pod on one zone can use.",
		[]string{"zone", "resource"}, nil)
	misaligned = prometheus.NewDesc("misaligned_pods", "Live pods with a container whose CPUs, memory and devices share no zone.", nil, nil)
	draDevices = prometheus.NewDesc("dra_devices", "The devices of DRA drivers whose ResourceSlice names a zone.",
		[]string{"zone", "driver", "state"}, nil)
)

// wasteCollector works out what fragmentation costs. It does so at each scrape, so that a cycle pays nothing for it.
type wasteCollector struct {
	offered func() []node.DRADevice
	report  atomic.Pointer[node.Report]
	// claimants has the pods that the kubelet's last List shows with DRA devices.
	claimants atomic.Pointer[[]node.PodResources]
}

func (c *wasteCollector) set(report *node.Report) {
	if !report.Reading.SkippedList {
		var claimants []node.PodResources
		for _, pod := range report.Reading.Listed {
			if len(pod.Claims) > 0 {
				claimants = append(claimants, pod)
			}
		}
		c.claimants.Store(&claimants)
	}
	c.report.Store(report)
}

func (c *wasteCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{largestCPUs, largestMemory, stranded, misaligned, draDevices} {
		out <- desc
	}
}

func (c *wasteCollector) Collect(out chan<- prometheus.Metric) {
	report := c.report.Load()
	if report == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	kubelet := admission.New(report.Inventory)
	var largest advice.Size
	if size := advice.LargestPod(kubelet); size != nil {
		largest = *size
	}
	gauge(largestCPUs, largest.CPUs)
	gauge(largestMemory, largest.MemoryBytes)
	for _, s := range advice.FindStranded(kubelet) {
		gauge(stranded, s.Count, nrt.ZoneName(s.Zone), string(s.Resource))
	}

	var devices []node.DRADevice
	if claimants := c.claimants.Load(); claimants != nil {
		devices = node.WithHolders(c.offered(), *claimants)
	}
	spreads := slices.DeleteFunc(advice.Spreads(report, devices), func(s advice.Spread) bool { return s.Alignment != advice.Misaligned })
	gauge(misaligned, int64(len(spreads)))
	for _, count := range accounting.CountDRADevices(devices) {
		gauge(draDevices, count.Allocated, nrt.ZoneName(count.Zone), count.Driver, "allocated")
		gauge(draDevices, count.Free, nrt.ZoneName(count.Zone), count.Driver, "free")
	}
}
