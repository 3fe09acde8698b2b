package admission

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Casualty is a running pod that a restart of the kubelet would kill or, if the verdict is Uncertain, might.
type Casualty struct {
	Pod     node.PodName
	Verdict Verdict
	Rejection
}

// Start describes the next start of a kubelet.
type Start struct {
	Policy node.Policy
	// ReservedCPUs has the ids of the CPUs that it reserves. It is empty if they stay as they are.
	ReservedCPUs []int
	// IsReboot tells that no container runs by then, and that no device plugin has registered.
	IsReboot bool
}

// Restart returns the pods that the kubelet would reject if it started again, in order of name.
//
// A starting kubelet admits every pod again. The managers keep what their state files say, and give hints for the zones
// that each container is on already. The topology manager judges those hints as it would a new pod's.
func Restart(report *node.Report, start Start) (casualties []Casualty) {
	n := New(inventoryAt(start, report))
	// The pods were admitted under any option that this release does not know. The package startup names a change to one.
	n.unknownForZones = nil
	n.unknownForCPUs = nil
	for i, pod := range report.Pods {
		if assigned := n.AssignedPods[i]; assigned.Pod != nil && len(pod.Holdings) > 0 {
			if casualty := n.readmit(assigned.Pod, pod.Holdings, start.IsReboot); casualty.Verdict != Admitted {
				casualties = append(casualties, casualty)
			}
		}
	}
	return casualties
}

// inventoryAt returns the node as the starting kubelet sees it.
func inventoryAt(start Start, report *node.Report) *node.Inventory {
	inventory := *report.Inventory
	inventory.Policy = start.Policy
	inventory.AssignedPods = append(slices.Clone(inventory.AssignedPods), heldByDeadPods(report))
	// Which CPUs are usable depends on the reserved ones and on full-pcpus-only, so that is worked out again.
	cpus := slices.Clone(inventory.CPUs)
	if len(start.ReservedCPUs) > 0 {
		for i, cpu := range cpus {
			cpus[i].Reserved = slices.Contains(start.ReservedCPUs, int(cpu.ID))
		}
	}
	inventory.SetCPUs(cpus)
	return &inventory
}

// heldByDeadPods returns the CPUs and memory of the state files' dead entries, as if one pod held them all.
func heldByDeadPods(report *node.Report) (dead node.AssignedPod) {
	isLive := func(uid types.UID) bool {
		return slices.ContainsFunc(report.Pods, func(pod node.ReportedPod) bool {
			return pod.Live() && pod.Object != nil && pod.Object.UID == uid
		})
	}
	for _, entry := range slices.Concat(report.Reading.State.DeadEntries(isLive)...) {
		for i, cpu := range report.Inventory.CPUs {
			if slices.Contains(entry.CPUs, int(cpu.ID)) {
				dead.CPUs = append(dead.CPUs, i)
			}
		}
		for _, block := range entry.Memory {
			if kind := report.Inventory.MemoryKindOf(block.Resource); kind >= 0 {
				dead.Memory = append(dead.Memory, node.MemoryShare{Kind: kind, Zones: node.ZonesOf(block.Zones...), Bytes: block.Bytes})
			}
		}
	}
	slices.Sort(dead.CPUs)
	return dead
}

func (n *Node) readmit(pod *node.Pod, holdings []node.Holding, isReboot bool) Casualty {
	casualty := Casualty{Pod: pod.Name}
	s := newSearch()
	casualty.Verdict, _ = s.explore(n, pod, func(a *attempt) bool {
		rejection := (&readmission{attempt: a, holdings: holdings, isReboot: isReboot}).admit()
		if rejection != nil {
			casualty.Rejection = *rejection
		}
		return rejection == nil
	})
	if casualty.Verdict == Uncertain && casualty.Reason == "" {
		// No attempt ended in a rejection, but some step of the admission could not be modelled.
		casualty.Reason = UnexpectedAdmissionError
		casualty.Detail = "the outcome depends on " + cmp.Or(strings.Join(s.unknowns, ", and on "), tooManyWays)
	}
	return casualty
}

// readmission is one way in which the second admission of a running pod can go.
type readmission struct {
	*attempt
	holdings []node.Holding
	isReboot bool
	// hasPlugins tells whether the device plugins have registered by then.
	hasPlugins bool
}

func (r *readmission) admit() *Rejection {
	r.choosePolicy()
	if !r.isReboot && slices.ContainsFunc(r.holdings, func(held node.Holding) bool { return len(held.Devices) > 0 }) {
		r.hasPlugins = oneOf(r.search, "chance: whether the device plugins register before the pods are admitted", false, true)
	}
	return r.serveContainers(r.realign, r.reallocate)
}

// reallocate lets each manager serve a container again. A manager passes what its state file has, except in these cases.
func (r *readmission) reallocate(container int, wanted []node.Request, chosen affinity) *Rejection {
	held := r.heldBy(r.pod.Containers[container : container+1])
	if problem := r.deviceProblem(r.pod.Containers[container], held.Devices); problem != "" {
		return &Rejection{Reason: UnexpectedAdmissionError, Detail: problem}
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

// deviceProblem says why the device manager would object to a container, or returns "" if it would not. It passes a
// container that runs. For any other, the plugin of its devices must have registered.
func (r *readmission) deviceProblem(c node.Container, held node.Devices) string {
	var state string
	switch {
	case len(held) == 0:
		return ""
	case r.isReboot:
		return "after a reboot the kubelet checks its devices, before their plugin has registered"
	case c.Role == node.Init:
		state = "this init container has ended"
	case c.IsStopped || r.pod.Phase == corev1.PodPending:
		state = "this container is not running"
	default:
		return ""
	}
	if r.hasPlugins {
		return ""
	}
	return state + ", so its devices are checked, and their plugin may not have registered yet"
}

// heldBy returns what some containers hold together. For memory, the kubelet looks only at the first container that has any.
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

// heldDeviceHints allows the sets of zones that include a zone of every device that the containers hold.
func (r *readmission) heldDeviceHints(wanted node.Request, held node.Devices) hints {
	h := r.deviceHints(wanted)
	h.hasRoom = func(zones node.ZoneSet) bool {
		return !slices.ContainsFunc(held, func(pool node.DevicePool) bool {
			return pool.Resource == wanted.Name && node.ZonesOf(pool.Zones...)&zones == 0
		})
	}
	return h
}

// heldCPUHints allows the sets of zones that include the containers' CPUs. If the containers do not hold exactly what
// they request, the kubelet gives hints as for a new pod instead. They hold more if an app container did not reuse its
// init container's CPUs.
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

// heldMemoryHints allows only the zones that the memory is on. The kubelet always marks that hint as preferred.
func heldMemoryHints(on node.ZoneSet) hints {
	isThere := func(zones node.ZoneSet) bool { return zones == on }
	return hints{resource: corev1.ResourceMemory, zones: on, groups: []node.ZoneSet{on}, hasRoom: isThere, hadRoom: isThere}
}

// isExactly tells whether blocks have the sizes of a request. If not, the memory manager has no preference.
func isExactly(blocks []node.MemoryBlock, wanted []node.Request) bool {
	differs := func(block node.MemoryBlock) bool { return block.Bytes != node.AmountOf(wanted, block.Resource) }
	return len(blocks) > 0 && len(blocks) == len(wanted) && !slices.ContainsFunc(blocks, differs)
}
