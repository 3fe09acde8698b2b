package startup

import (
	"maps"
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// checkCPUState follows the static policy. The shared pool and the containers' CPUs must together be the online CPUs,
// and the reserved CPUs must be in the shared pool. Under strict-cpu-reservation they must be in neither.
func (c *check) checkCPUState() {
	reading := c.report.Reading
	online, allocatable := onlineCPUs(c.machine), cpuset.New(reading.Allocatable.CPUs...)
	if allocatable.IsEmpty() {
		c.cannotJudge("%s, since the kubelet reports no allocatable CPUs", node.CPUFile)
		return
	}
	wasStrict := c.running.Policy.HasCPUOption(node.StrictReservationOption)
	isStrict := c.next.Policy.HasCPUOption(node.StrictReservationOption)
	assigned := c.assignedCPUs()
	recorded := cpuset.New(reading.State.UnleakedCPUs...)
	switch {
	case wasStrict && allocatable.IsSubsetOf(assigned):
		c.refuseState(node.CPUFile, "has an empty shared pool, because containers hold every CPU that is not reserved")
		return
	case recorded.IsEmpty() || reading.State.IsStale(node.CPUFile):
		c.cannotJudge("whether %s still has every CPU, since its shared pool could not be read", node.CPUFile)
		recorded = allocatable
		if !wasStrict {
			recorded = recorded.Union(online)
		}
	}

	wasReserved := online.Difference(allocatable)
	reserved, isKnown := c.reservedCPUs(wasReserved)
	if !isKnown && (isStrict || !assigned.IsEmpty()) {
		c.cannotJudge("which CPUs the kubelet would reserve: name them in %s", reservedCPUsKey)
	}
	c.ReservedCPUs = reserved.List()
	expected := online
	if isStrict {
		expected = online.Difference(reserved)
	}
	offline, taken := recorded.Difference(online), reserved.Intersection(assigned)
	switch missing := expected.Difference(recorded); {
	case !offline.IsEmpty():
		c.refuseState(node.CPUFile, "has the CPUs "+offline.String()+", which are offline")
	case !taken.IsEmpty():
		c.refuseState(node.CPUFile, "gives containers the CPUs "+taken.String()+", which would be reserved")
	case recorded.Equals(expected):
	case isStrict != wasStrict && c.running.Policy.Topology != "":
		c.refuseState(node.CPUFile, "is for another value of "+node.StrictReservationOption)
	case missing.Equals(wasReserved) && c.next.known != knowsFilesAndFlags:
		c.cannotJudge("%s, which lacks the reserved CPUs: only a flag for %s would make that right", node.CPUFile,
			node.StrictReservationOption)
	case !missing.IsEmpty():
		c.refuseState(node.CPUFile, "lacks the CPUs "+missing.String()+", which are online")
	default:
		c.refuseState(node.CPUFile, "shares the CPUs "+recorded.Difference(expected).String()+", which would be strictly reserved")
	}
}

// assignedCPUs includes those of pods that have ended, since the kubelet checks the file before it cleans it.
func (c *check) assignedCPUs() cpuset.CPUSet {
	var cpus []int
	for _, entries := range c.report.Reading.State.Pods {
		for _, entry := range entries {
			cpus = append(cpus, entry.CPUs...)
		}
	}
	for _, pod := range c.report.Pods {
		for _, held := range pod.Holdings {
			cpus = append(cpus, held.CPUs...)
		}
	}
	return cpuset.New(cpus...)
}

// reservedCPUs returns the CPUs that the next kubelet would reserve, given those that the running one has.
func (c *check) reservedCPUs(wasReserved cpuset.CPUSet) (reserved cpuset.CPUSet, isKnown bool) {
	running, next := c.running, c.next
	milliCPU := next.reservedMilliCPU()
	hasSameOptions := maps.Equal(packingOptions(running.Policy), packingOptions(next.Policy))
	hasSameKeys := running.reservedCPUs == next.reservedCPUs && running.reservedMilliCPU() == milliCPU
	count := (milliCPU + node.MilliPerCPU - 1) / node.MilliPerCPU
	// CPUs that came online after the kubelet's start are not allocatable either, and so look reserved.
	hasNewCPUs := next.known == knowsFilesAndFlags && int64(wasReserved.Size()) > count
	switch {
	case hasSameKeys && !hasNewCPUs && (hasSameOptions || next.reservedCPUs != ""):
		return wasReserved, true
	case next.reservedCPUs != "":
		return next.namedCPUs(), true
	case milliCPU == 0:
		// The files do not say how the CPUs are reserved. A single CPU is the same one under any option.
		return wasReserved, wasReserved.Size() == 1
	case next.known == knowsPolicy:
		return wasReserved, false
	}
	cpus, isKnown := c.firstCPUs(count)
	if !isKnown {
		return wasReserved, false
	}
	return cpuset.New(cpus...), true
}

// packingOptions returns the options that bear on which CPUs the manager picks first.
func packingOptions(policy node.Policy) map[string]string {
	options := map[string]string{}
	for _, name := range []string{node.AcrossZonesOption, node.AcrossCoresOption, node.AlignByCacheOption} {
		if policy.HasCPUOption(name) {
			options[name] = "true"
		}
	}
	return options
}

// firstCPUs returns the CPUs that the manager reserves when it is given only their number. It picks them as it would
// for a container on an empty machine.
func (c *check) firstCPUs(count int64) ([]int, bool) {
	inventory := c.report.Inventory
	empty := node.Inventory{
		Policy:      node.Policy{Topology: node.TopologyNone, Scope: node.ContainerScope, CPUOptions: packingOptions(c.next.Policy)},
		Version:     c.version,
		Managers:    node.Managers{PinsCPUs: true},
		Distances:   inventory.Distances,
		KnowsCaches: inventory.KnowsCaches,
		CPUs:        slices.Clone(inventory.CPUs),
	}
	for i, cpu := range empty.CPUs {
		empty.CPUs[i] = node.CPU{ID: cpu.ID, Core: cpu.Core, Cache: cpu.Cache, Socket: cpu.Socket, Zone: cpu.Zone}
	}
	pod := node.Pod{Guaranteed: true, Containers: []node.Container{{Role: node.App, MilliCPU: count * node.MilliPerCPU}}}
	answer := admission.New(&empty).Admit(&pod)
	if answer.Verdict != admission.Admitted || len(answer.Placements) != 1 || len(c.machine.Cores) == 0 {
		return nil, false
	}
	return answer.Placements[0][0].CPUs, true
}
