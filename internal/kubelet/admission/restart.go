package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Casualty is a running pod that a restart of the kubelet would kill, or for Uncertain may.
type Casualty struct {
	Pod     node.PodName
	Verdict Verdict
	Rejection
}

// Restart returns the pods that the kubelet would reject if it started again under a policy, in order of name.
//
// A starting kubelet admits every pod again. The managers keep what their state files say, and give hints for the zones
// that each container is on already. The topology manager judges those as it would a new pod's.
func Restart(report *accounting.Report, policy node.Policy) (casualties []Casualty) {
	inventory := *report.Inventory
	inventory.Policy = policy
	inventory.Tenants = append(slices.Clone(inventory.Tenants), leftovers(report))
	n := New(&inventory)
	for i, pod := range report.Pods {
		if tenant := n.Tenants[i]; tenant.Pod != nil && len(pod.Holdings) > 0 {
			if casualty := n.readmit(tenant.Pod, pod.Holdings); casualty.Verdict != Admitted {
				casualties = append(casualties, casualty)
			}
		}
	}
	return casualties
}

// leftovers returns what the state files still have for pods that have ended. A starting kubelet restores that, and
// frees it only after it has admitted the pods that run.
func leftovers(report *accounting.Report) (dead node.Tenant) {
	for _, uid := range slices.Sorted(maps.Keys(report.Reading.State.Pods)) {
		isOwner := func(pod accounting.Pod) bool { return pod.Live() && pod.Object != nil && pod.Object.UID == uid }
		if slices.ContainsFunc(report.Pods, isOwner) {
			continue
		}
		for _, entry := range report.Reading.State.Pods[uid] {
			for i, cpu := range report.Inventory.CPUs {
				if slices.Contains(entry.CPUs, int(cpu.ID)) {
					dead.CPUs = append(dead.CPUs, i)
				}
			}
			for _, block := range entry.Memory {
				if stock := report.Inventory.MemoryStockOf(block.Resource); stock >= 0 {
					dead.Memory = append(dead.Memory, node.MemoryShare{Stock: stock, Zones: node.ZonesOf(block.Zones...), Bytes: block.Bytes})
				}
			}
		}
	}
	slices.Sort(dead.CPUs)
	return dead
}

func (n *Node) readmit(pod *node.Pod, holdings []ledger.Holding) Casualty {
	casualty := Casualty{Pod: pod.Name}
	casualty.Verdict, _ = newSearch().explore(n, pod, func(course *attempt) bool {
		rejection := (&readmission{attempt: course, holdings: holdings}).admit()
		if rejection != nil {
			casualty.Rejection = *rejection
		}
		return rejection == nil
	})
	return casualty
}

// readmission is one course of a running pod's second admission.
type readmission struct {
	*attempt
	holdings []ledger.Holding
	// hasPlugins tells whether the device plugins have registered by then.
	hasPlugins bool
}

func (r *readmission) admit() *Rejection {
	r.choosePolicy()
	if slices.ContainsFunc(r.holdings, func(held ledger.Holding) bool { return len(held.Devices) > 0 }) {
		r.hasPlugins = oneOf(r.search, "chance: whether the device plugins register before the pods are admitted", false, true)
	}
	return r.serveContainers(r.realign, r.reallocate)
}

// reallocate has the cases in which a manager objects to a container that it has served before.
func (r *readmission) reallocate(container int, wanted []node.Request, chosen affinity) *Rejection {
	held := r.heldBy(r.pod.Containers[container : container+1])
	// The device manager passes only a container that runs, and an init container has ended.
	if r.isInit(container) && len(held.Devices) > 0 && !r.hasPlugins {
		return &Rejection{Reason: UnexpectedAdmissionError, Detail: "this init container has ended, so its devices are checked, and their plugin may not have registered yet"}
	}
	cpus := node.Request{Name: corev1.ResourceCPU, Count: node.AmountOf(wanted, corev1.ResourceCPU)}
	if rejection := r.checkWholeCores(cpus); rejection != nil && !r.has(keepsHeldCores) {
		if rejection.Rooms != nil {
			rejection.Detail = "under full-pcpus-only this kubelet wants as many CPUs free, on whole cores, as the container holds already"
		}
		return rejection
	}
	// An init container's memory was freed when the next container started, so it is allocated anew.
	if memory := memoryAmong(wanted); len(memory) > 0 && len(held.Memory) == 0 {
		return r.allocateMemory(container, memory, chosen, new(Placement))
	}
	return nil
}

// heldBy returns what some containers hold together. Of memory, the kubelet looks only at the first that has blocks.
func (r *readmission) heldBy(containers []node.Container) (all node.Resources) {
	for _, c := range containers {
		for _, held := range r.holdings {
			if held.Container != c.Name {
				continue
			}
			all.CPUs = append(all.CPUs, held.CPUs...)
			all.Devices = all.Devices.Union(held.Devices)
			if len(all.Memory) == 0 {
				all.Memory = held.Memory
			}
		}
	}
	all.CPUs = slices.Compact(slices.Sorted(slices.Values(all.CPUs)))
	return all
}

// realign merges the hints for what some containers hold together.
func (r *readmission) realign(wanted []node.Request, containers []node.Container) (affinity, *Rejection) {
	if r.policy == node.TopologyNone {
		return affinity{}, nil
	}
	held := r.heldBy(containers)
	var all []hints
	if count := node.AmountOf(wanted, corev1.ResourceCPU) / node.MilliPerCPU; count > 0 {
		all = append(all, r.heldCPUHints(count, held.CPUs))
	}
	if memory := memoryAmong(wanted); len(held.Memory) == 0 {
		all = append(all, r.hintsFor(memory)...)
	} else if isExactly(held.Memory, memory) {
		all = append(all, heldMemoryHints(node.ZonesOf(held.Memory[0].Zones...)))
	}
	for _, request := range wanted {
		if r.hasPlugins && node.IsExtended(request.Name) && r.hasZones(request.Name) {
			all = append(all, r.heldDeviceHints(request, held.Devices))
		}
	}
	chosen, rejection := r.merge(all, nil)
	if rejection != nil {
		rejection.Detail = "what it holds is not on the zones that this policy and scope would allow a new pod"
	}
	return chosen, rejection
}

// heldDeviceHints has the sets of zones that reach every device that is held.
func (r *readmission) heldDeviceHints(wanted node.Request, held node.Devices) hints {
	h := r.deviceHints(wanted)
	h.hasRoom = func(zones node.ZoneSet) bool {
		return !slices.ContainsFunc(held, func(pool node.DevicePool) bool {
			return pool.Resource == wanted.Name && node.ZonesOf(pool.Zones...)&zones == 0
		})
	}
	return h
}

// heldCPUHints starts afresh, from the free CPUs, unless the containers hold exactly what they request together.
// They hold more if an app container did not get its init container's CPUs.
func (r *readmission) heldCPUHints(count int64, held []int) hints {
	h := r.cpuHints(count)
	if len(held) == 0 {
		r.cannotFollow("what an init container holds, which only the kubelet's state files show")
	}
	if int64(len(held)) == count {
		var on node.ZoneSet
		for _, id := range held {
			on |= node.ZonesOf(r.ZoneOfCPU(id))
		}
		h.hasRoom = func(zones node.ZoneSet) bool { return zones.Includes(on) }
	}
	return h
}

// heldMemoryHints has one hint, which is always preferred.
func heldMemoryHints(on node.ZoneSet) hints {
	isThere := func(zones node.ZoneSet) bool { return zones == on }
	return hints{resource: corev1.ResourceMemory, zones: on, groups: []node.ZoneSet{on}, hasRoom: isThere, hadRoom: isThere}
}

// isExactly tells whether blocks have the sizes of a request. If not, the memory manager has no preference.
func isExactly(blocks []node.MemoryBlock, wanted []node.Request) bool {
	differs := func(block node.MemoryBlock) bool { return block.Bytes != node.AmountOf(wanted, block.Resource) }
	return len(blocks) > 0 && len(blocks) == len(wanted) && !slices.ContainsFunc(blocks, differs)
}
