package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Outcomes returns the node after each way in which the kubelet can admit a pod. There is none if it must reject the
// pod. isComplete is false if there are too many ways to try.
func (n *Node) Outcomes(pod *node.Pod) (outcomes []*Node, isComplete bool) {
	return newSearch().outcomes(n, withoutAnnotation(pod))
}

// OutcomesOnAnyZones is Outcomes for a pod that was admitted at an unknown moment. The zones that the kubelet prefers
// now may have been full then, so the pod can be on any that the policy accepts.
func (n *Node) OutcomesOnAnyZones(pod *node.Pod) (outcomes []*Node, isComplete bool) {
	s := newSearch()
	s.triesAllZones = true
	return s.outcomes(n, withoutAnnotation(pod))
}

func (s *search) outcomes(n *Node, pod *node.Pod) (outcomes []*Node, isComplete bool) {
	_, isComplete = s.follow(n, pod, func(a *attempt, rejection *Rejection) {
		if rejection == nil {
			after := a.settle()
			outcomes = append(outcomes, after)
			outcomes = append(outcomes, after.withoutCPUReuse(pod)...)
		}
	})
	if !isComplete && s.retry(n) {
		return s.outcomes(n, pod)
	}
	return outcomes, isComplete
}

// withoutCPUReuse returns the nodes on which the pod that was admitted last holds more CPUs. Whether an app gets the
// CPUs of its init container depends on which cores were free, and a prediction cannot be sure of those.
func (n *Node) withoutCPUReuse(pod *node.Pod) (variants []*Node) {
	last := len(n.AssignedPods) - 1
	held := n.AssignedPods[last].CPUs
	if !pod.HasRole(node.Init) || len(held) == 0 {
		return nil
	}
	var most int
	for _, c := range pod.Containers {
		most += int(node.AmountOf(n.pinned(pod, c), corev1.ResourceCPU) / node.MilliPerCPU)
	}
	zone := n.CPUs[held[0]].Zone
	for i, cpu := range n.CPUs {
		if len(held) < most && cpu.Zone == zone && n.available.IsFree[i] {
			held = append(slices.Clone(held), i)
			slices.Sort(held)
			pods := slices.Clone(n.AssignedPods)
			pods[last].CPUs = held
			variants = append(variants, n.withPods(pods, n.requests))
		}
	}
	return variants
}

// chooseZones picks among the sets of zones that pass a test.
func (a *attempt) chooseZones(of node.ZoneSet, size int, passes func(node.ZoneSet) bool) node.ZoneSet {
	if !a.triesAllZones {
		return a.best(of, size, passes)
	}
	var accepted []node.ZoneSet
	for zones := range a.subsets(of, size) {
		if passes(zones) {
			accepted = append(accepted, zones)
		}
	}
	if len(accepted) == 0 {
		return 0
	}
	return oneOf(a.search, "which zones had room at the time", accepted...)
}
