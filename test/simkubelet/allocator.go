package simkubelet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

// ErrTopologyAffinity rejects a pod that does not fit.
var ErrTopologyAffinity = errors.New("TopologyAffinityError")

// admittedPod is what the managers know of a pod, kept until every state file has forgotten it.
type admittedPod struct {
	namespace, name, uid string
	containers           []holding
	stage                Stage
	// forgotten is set by the first admission after the pod's end, which clears it from every manager.
	forgotten bool
}

func (p *admittedPod) live() bool { return p.stage < Released }

// holding is one container's share.
type holding struct {
	name      string
	plainInit bool
	cpus      []int
	memory    []block
	devices   []heldDevice
	// requestedMemory is a plain init container's memory before later containers reused some of it.
	requestedMemory []block
}

type block struct {
	resource corev1.ResourceName
	zones    []int
	size     int64
}

type heldDevice struct {
	resource corev1.ResourceName
	Device
}

// Amounts is a number of CPUs, bytes or devices for each zone id and resource.
type Amounts map[int]map[corev1.ResourceName]int64

// pool is what no live pod holds, in some zones.
type pool struct {
	zones   []int
	cpus    []int
	memory  map[corev1.ResourceName]int64
	devices map[corev1.ResourceName][]Device
}

// Available returns the truth: what the managers could still give out. A manager that is off has its whole zone free.
func (k *Kubelet) Available() Amounts {
	k.mu.Lock()
	defer k.mu.Unlock()
	available := Amounts{}
	for i, free := range k.freeByZone() {
		zone := k.machine[i]
		amounts := free.memory
		amounts[corev1.ResourceCPU] = int64(len(free.cpus))
		if k.config.CPUManagerOff {
			amounts[corev1.ResourceCPU] = int64(zone.CPUs.Size())
		}
		if k.config.MemoryManagerOff {
			amounts[corev1.ResourceMemory] = zone.Memory
		}
		for resource, devices := range free.devices {
			for _, device := range devices {
				if len(device.Zones) > 0 {
					amounts[resource]++
				}
			}
		}
		available[zone.ID] = amounts
	}
	return available
}

// Held returns what the managers have set aside for a pod, but for memory that spans zones. For a pod that has ended, that is what they
// have yet to clear away, and what a kubelet that restarts would restore.
func (k *Kubelet) Held(pod *corev1.Pod) Amounts {
	held := Amounts{}
	admitted, err := k.find(pod)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil || admitted.forgotten {
		return held
	}
	for _, zone := range k.machine {
		amounts := map[corev1.ResourceName]int64{}
		cpus, devices := cpuset.New(), map[[2]string]bool{}
		for _, container := range admitted.containers {
			cpus = cpus.Union(cpuset.New(container.cpus...))
			for _, b := range container.memory {
				if slices.Equal(b.zones, []int{zone.ID}) {
					amounts[b.resource] += b.size
				}
			}
			for _, device := range container.devices {
				if key := [2]string{string(device.resource), device.ID}; slices.Contains(device.Zones, zone.ID) && !devices[key] {
					devices[key] = true
					amounts[device.resource]++
				}
			}
		}
		if admitted.stage < CPUStateCleaned {
			amounts[corev1.ResourceCPU] = int64(cpus.Intersection(zone.CPUs).Size())
		}
		held[zone.ID] = amounts
	}
	return held
}

// freeByZone returns a pool for each zone. A device with no topology is in every pool.
func (k *Kubelet) freeByZone() []pool {
	type deviceKey struct {
		resource corev1.ResourceName
		id       string
	}
	takenCPUs, takenDevices := map[int]bool{}, map[deviceKey]bool{}
	var blocks []block
	for _, pod := range k.pods {
		if !pod.live() {
			continue
		}
		for _, container := range pod.containers {
			for _, cpu := range container.cpus {
				takenCPUs[cpu] = true
			}
			for _, device := range container.devices {
				takenDevices[deviceKey{device.resource, device.ID}] = true
			}
			blocks = append(blocks, container.memory...)
		}
	}
	slices.SortStableFunc(blocks, func(a, b block) int { return cmp.Compare(len(a.zones), len(b.zones)) })

	pools := make([]pool, len(k.machine))
	for i, zone := range k.machine {
		free := pool{
			zones: []int{zone.ID},
			cpus: slices.DeleteFunc(zone.allocatableCPUs(), func(cpu int) bool {
				return takenCPUs[cpu] || k.config.FullPCPUsOnly && zone.ReservedCPUs.Contains(cpu^1)
			}),
			memory:  zone.allocatableMemory(),
			devices: map[corev1.ResourceName][]Device{},
		}
		for j := range blocks {
			if b := &blocks[j]; slices.Contains(b.zones, zone.ID) {
				share := min(b.size, free.memory[b.resource])
				free.memory[b.resource] -= share
				b.size -= share
			}
		}
		for resource, devices := range k.plugins {
			for _, device := range devices {
				inZone := len(device.Zones) == 0 || slices.Contains(device.Zones, zone.ID)
				if inZone && !device.Unhealthy && !takenDevices[deviceKey{resource, device.ID}] {
					free.devices[resource] = append(free.devices[resource], device)
				}
			}
		}
		pools[i] = free
	}
	return pools
}

func merge(pools []pool) pool {
	all := pool{memory: map[corev1.ResourceName]int64{}, devices: map[corev1.ResourceName][]Device{}}
	for _, part := range pools {
		all.zones = append(all.zones, part.zones...)
		all.cpus = append(all.cpus, part.cpus...)
		for resource, size := range part.memory {
			all.memory[resource] += size
		}
		for resource, devices := range part.devices {
			for _, device := range devices {
				if !slices.ContainsFunc(all.devices[resource], func(known Device) bool { return known.ID == device.ID }) {
					all.devices[resource] = append(all.devices[resource], device)
				}
			}
		}
	}
	return all
}

// allocate places the whole pod in the first zone that fits, else across all zones if the policy allows.
func (k *Kubelet) allocate(pod *corev1.Pod) ([]holding, error) {
	pools := k.freeByZone()
	for _, free := range pools {
		if containers, fits := k.place(pod, free); fits {
			return containers, nil
		}
	}
	if k.config.TopologyPolicy != SingleNUMANode {
		if containers, fits := k.place(pod, merge(pools)); fits {
			return containers, nil
		}
	}
	return nil, ErrTopologyAffinity
}

// place gives out from the front of the pool. A plain init container takes nothing off it, so later containers reuse its share.
func (k *Kubelet) place(pod *corev1.Pod, free pool) ([]holding, bool) {
	// The CPU and memory managers pass over a pod with pod-level resources.
	guaranteed := isGuaranteed(pod) && pod.Spec.Resources == nil
	initialMemory := free.memory
	var containers []holding
	for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		held := holding{name: container.Name, plainInit: i < len(pod.Spec.InitContainers) && container.RestartPolicy == nil}
		left := pool{zones: free.zones, cpus: free.cpus, memory: maps.Clone(free.memory), devices: maps.Clone(free.devices)}
		for resource, quantity := range container.Resources.Limits {
			amount := quantity.Value()
			isMemory := resource == corev1.ResourceMemory || strings.HasPrefix(string(resource), corev1.ResourceHugePagesPrefix)
			switch {
			case resource == corev1.ResourceCPU && guaranteed && !k.config.CPUManagerOff && quantity.MilliValue()%1000 == 0:
				if int64(len(left.cpus)) < amount {
					return nil, false
				}
				held.cpus, left.cpus = left.cpus[:amount], left.cpus[amount:]
			case isMemory && guaranteed && !k.config.MemoryManagerOff:
				if left.memory[resource] -= amount; left.memory[resource] < 0 {
					return nil, false
				}
				held.memory = append(held.memory, block{resource, free.zones, amount})
			case k.plugins[resource] != nil:
				if int64(len(left.devices[resource])) < amount {
					return nil, false
				}
				for _, device := range left.devices[resource][:amount] {
					held.devices = append(held.devices, heldDevice{resource, device})
				}
				left.devices[resource] = left.devices[resource][amount:]
			}
		}
		if held.plainInit {
			held.requestedMemory = slices.Clone(held.memory)
		} else {
			free = left
		}
		containers = append(containers, held)
	}
	keepOnlyExtraInitMemory(containers, initialMemory, free.memory)
	return containers, true
}

// keepOnlyExtraInitMemory shrinks init containers' blocks by what other containers reuse, as the memory manager does.
func keepOnlyExtraInitMemory(containers []holding, before, after map[corev1.ResourceName]int64) {
	extra := map[corev1.ResourceName]int64{}
	for _, container := range containers {
		for i := range container.memory {
			if b := &container.memory[i]; container.plainInit {
				b.size = max(0, b.size-(before[b.resource]-after[b.resource])-extra[b.resource])
				extra[b.resource] += b.size
			}
		}
	}
}
