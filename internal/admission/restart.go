package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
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
	n := New(&inventory)
	for i, tenant := range n.Tenants {
		if pod := report.Pods[i]; tenant.Pod != nil && len(pod.Holdings) > 0 {
			if casualty := n.readmit(tenant.Pod, pod.Holdings); casualty.Verdict != Admitted {
				casualties = append(casualties, casualty)
			}
		}
	}
	return casualties
}

func (n *Node) readmit(pod *node.Pod, holdings []ledger.Holding) Casualty {
	s := newSearch()
	casualty := Casualty{Pod: pod.Name}
	var admitted, rejected int
	for isDone := false; !isDone; isDone = !s.advance() {
		s.next = 0
		if rejection := (&readmission{n.attempt(s, pod), holdings}).admit(); rejection != nil {
			casualty.Rejection = *rejection
			rejected++
		} else {
			admitted++
		}
	}
	switch {
	case s.isExhausted() || len(s.unknowns) > 0 || admitted > 0 && rejected > 0:
		casualty.Verdict = Uncertain
	case rejected > 0:
		casualty.Verdict = Rejected
	default:
		casualty.Verdict = Admitted
	}
	return casualty
}

// readmission is one course of a running pod's second admission.
// No device has a say in it, since the plugins register only afterwards.
type readmission struct {
	*attempt
	holdings []ledger.Holding
}

func (r *readmission) admit() *Rejection {
	r.choosePolicy()
	if r.scope == node.PodScope {
		if rejection := r.realign(r.podRequests(), r.pod.Containers); rejection != nil {
			return rejection
		}
	}
	for i, c := range r.pod.Containers {
		if rejection := r.admitContainer(i); rejection != nil {
			rejection.Container = c.Name
			return rejection
		}
	}
	return nil
}

func (r *readmission) admitContainer(i int) *Rejection {
	wanted := r.pinned(r.pod, r.pod.Containers[i])
	if r.scope == node.ContainerScope {
		if rejection := r.realign(wanted, r.pod.Containers[i:i+1]); rejection != nil {
			return rejection
		}
	}
	cpus := node.Request{Name: corev1.ResourceCPU, Count: node.AmountOf(wanted, corev1.ResourceCPU)}
	rejection := r.checkWholeCores(cpus)
	if rejection == nil || r.has(keepsHeldCores) {
		return nil
	}
	if rejection.Rooms != nil {
		rejection.Detail = "under full-pcpus-only this kubelet wants as many CPUs free, on whole cores, as the container holds already"
	}
	return rejection
}

// realign merges the hints for what some containers hold together.
func (r *readmission) realign(wanted []node.Request, containers []node.Container) *Rejection {
	if r.policy == node.TopologyNone {
		return nil
	}
	var cpus []int
	var blocks []node.MemoryBlock
	for _, c := range containers {
		for _, held := range r.holdings {
			if held.Container != c.Name {
				continue
			}
			cpus = append(cpus, held.CPUs...)
			// The memory manager looks at the first container that has blocks, under the pod scope too.
			if len(blocks) == 0 {
				blocks = held.Memory
			}
		}
	}
	var all []hints
	if count := node.AmountOf(wanted, corev1.ResourceCPU) / node.MilliPerCPU; count > 0 {
		all = append(all, r.heldCPUHints(count, slices.Compact(slices.Sorted(slices.Values(cpus)))))
	}
	if memory := memoryAmong(wanted); isExactly(blocks, memory) {
		all = append(all, heldMemoryHints(node.ZonesOf(blocks[0].Zones...)))
	}
	_, rejection := r.merge(all, nil)
	if rejection != nil {
		rejection.Detail = "what it holds is not on the zones that this policy and scope would allow a new pod"
	}
	return rejection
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
