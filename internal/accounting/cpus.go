package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
)

// cpu is what is known of one CPU id.
type cpu struct {
	zone int
	// online is false for a gap in the ids. usable tells that the kubelet can hand it out, now or once it is free.
	online, allocatable, usable, taken bool
}

// cpu returns nil for an id that no zone has.
func (r *Report) cpu(id int) *cpu {
	if id < 0 || id >= len(r.cpus) || !r.cpus[id].online {
		return nil
	}
	return &r.cpus[id]
}

func (r *Report) eachCPU(ids []int, visit func(*cpu)) {
	for _, id := range ids {
		if c := r.cpu(id); c != nil {
			visit(c)
		}
	}
}

// countCPUs works on sets, since containers of one pod may hold the same CPUs.
func (r *Report) countCPUs(s *ledger.Statement) {
	count := 0
	for _, zone := range s.Reading.Machine.Zones {
		if len(zone.CPUs) > 0 {
			count = max(count, slices.Max(zone.CPUs)+1)
		}
	}
	r.cpus = make([]cpu, count)
	for _, zone := range s.Reading.Machine.Zones {
		if r.IsZone(zone.ID) {
			for _, id := range zone.CPUs {
				r.cpus[id] = cpu{zone: zone.ID, online: true}
			}
		}
	}
	if r.CPUManagerOff {
		return
	}
	r.eachCPU(s.Allocatable.CPUs, func(c *cpu) { c.allocatable, c.usable = true, true })
	unusable := func(c *cpu) { c.usable = false }
	r.eachCPU(s.LeakedCPUs, unusable)
	if s.Reading.Policy.FullPCPUsOnly() {
		isReserved := func(id int) bool { return r.cpu(id) != nil && !r.cpu(id).allocatable }
		for _, core := range s.Reading.Machine.Cores {
			if slices.ContainsFunc(core.CPUs, isReserved) {
				r.eachCPU(core.CPUs, unusable)
			}
		}
	}
	for _, pod := range r.Pods {
		for _, held := range pod.Holdings {
			r.eachCPU(held.CPUs, func(c *cpu) { c.taken = c.taken || !pod.Excluded })
		}
	}
	for _, c := range r.cpus {
		if !c.allocatable {
			continue
		}
		amounts := r.resource(c.zone, corev1.ResourceCPU)
		amounts.Allocatable++
		if !c.usable {
			r.Zones[c.zone].UnusableCPUs++
		} else if !c.taken {
			amounts.Available++
		}
	}
}
