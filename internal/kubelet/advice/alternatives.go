package advice

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// fractionalCut is what a request of whole CPUs gives up to run on the shared pool: a tenth of a CPU.
const fractionalCut = 100

// Enlarge returns the smallest rise in CPUs or memory with which a rejected pod would be admitted, or nothing.
//
// More can fit where less does not. The restricted policy wants each resource to need the same number of zones,
// full-pcpus-only wants whole cores, and a small init container can tie its pod to a zone that is nearly full.
func Enlarge(n *admission.Node, pod *node.Pod) []Change {
	s := shrinker{admission.NewTrials(), n, pod}
	var rounded, best []Change
	for _, c := range pod.Containers {
		for _, request := range n.Pinned(pod, c) {
			if !slices.Contains(node.QOSResources, request.Name) {
				continue
			}
			change := Change{Container: c.Name, Resource: request.Name, From: request.Count}
			larger := s.largerAmounts(change)
			isPartOfCore := request.Name == corev1.ResourceCPU && request.Count%s.unit(change) != 0
			isPartOfByte := request.Name == corev1.ResourceMemory && c.HasFractionalMemory
			if len(larger) > 0 && (isPartOfCore || isPartOfByte) {
				rounded = append(rounded, change.to(larger[0]))
			}
			i := slices.IndexFunc(larger, func(amount int64) bool { return s.fits([]Change{change.to(amount)}) })
			if i >= 0 && (best == nil || change.to(larger[i]).share() < best[0].share()) {
				best = []Change{change.to(larger[i])}
			}
		}
	}
	if best == nil && len(rounded) > 1 && s.fits(rounded) {
		return rounded
	}
	return best
}

// largerAmounts returns the amounts above a request that could change the verdict, in ascending order.
func (s shrinker) largerAmounts(change Change) (amounts []int64) {
	unit := s.unit(change)
	next := (change.From/unit + 1) * unit
	if change.Resource == corev1.ResourceCPU {
		for most := s.AvailableOn(s.Zones(), corev1.ResourceCPU); next <= most; next += unit {
			amounts = append(amounts, next)
		}
		return amounts
	}
	// More memory makes a difference only where it comes to need one more zone.
	amounts = append(amounts, next)
	kind := s.MemoryKindOf(change.Resource)
	if kind < 0 {
		return nil
	}
	var total int64
	for _, size := range slices.Backward(slices.Sorted(slices.Values(s.Memory[kind].Allocatable))) {
		total += size
		if total >= next {
			amounts = append(amounts, (total/unit+1)*unit)
		}
	}
	return amounts
}

// Unpin returns fractional requests with which a rejected pod would be admitted, or nothing. The containers that it
// changes get no CPUs of their own. It changes one where that is enough, an init container for preference.
func Unpin(n *admission.Node, pod *node.Pod) []Change {
	s := shrinker{admission.NewTrials(), n, pod}
	var all []Change
	for _, c := range pod.Containers {
		if cpus := node.AmountOf(n.Pinned(pod, c), corev1.ResourceCPU); cpus > 0 {
			all = append(all, Change{Container: c.Name, Resource: corev1.ResourceCPU, From: cpus, To: cpus - fractionalCut})
		}
	}
	for i := range all {
		if s.fits(all[i : i+1]) {
			return all[i : i+1]
		}
	}
	if len(all) > 1 && s.fits(all) {
		return all
	}
	return nil
}

// NeverAdmits tells whether the kubelet would reject the pod even with no other on the node.
func NeverAdmits(n *admission.Node, pod *node.Pod) bool {
	return n.WithoutIndexes(func(int) bool { return true }).Judge(pod).Verdict == admission.Rejected
}

func (c Change) to(amount int64) Change {
	c.To = amount
	return c
}
