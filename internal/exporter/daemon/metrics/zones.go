package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// zoneCollector serves the published numbers. A scrape sees one reading whole, and a cycle pays nothing for it.
type zoneCollector struct {
	capacity, allocatable, available *prometheus.Desc
	zones                            atomic.Pointer[[]node.ZoneAmounts]
}

func newZoneCollector() *zoneCollector {
	describe := func(amount, help string) *prometheus.Desc {
		return prometheus.NewDesc("zone_resource_"+amount, help+", in CPUs, bytes or devices.", []string{"zone", "resource"}, nil)
	}
	c := &zoneCollector{
		capacity:    describe("capacity", "What a zone has"),
		allocatable: describe("allocatable", "What pods may get of a zone"),
		available:   describe("available", "What a zone has left"),
	}
	c.set(nil)
	return c
}

func (c *zoneCollector) set(zones []node.ZoneAmounts) {
	c.zones.Store(&zones)
}

func (c *zoneCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.capacity
	out <- c.allocatable
	out <- c.available
}

func (c *zoneCollector) Collect(out chan<- prometheus.Metric) {
	for id, zone := range *c.zones.Load() {
		for _, resource := range zone.Resources {
			amounts := map[*prometheus.Desc]int64{
				c.capacity: resource.Capacity, c.allocatable: resource.Allocatable, c.available: resource.Available,
			}
			for desc, amount := range amounts {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(amount), nrt.ZoneName(id), string(resource.Name))
			}
		}
	}
}
