package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Judgement is a verdict without CPU ids or amounts, for a caller that asks thousands of nodes.
type Judgement struct {
	Verdict Verdict
	// Reason is set if the pod is rejected, or may be. IsNodeFull then tells that the node as a whole lacks room, so
	// that no choice of zones would help.
	Reason     Reason
	IsNodeFull bool
	// IsAligned tells that each container gets its resources together, on as few zones as on an empty node.
	IsAligned bool
	// Fill is how full the pod leaves its zones, from 0 to 1. It is the mean over the resources that are pinned.
	Fill float64
}

// Judge returns the verdict of Admit, in a fraction of its time.
func (n *Node) Judge(pod *node.Pod) Judgement {
	return newVerdictSearch().judge(n, pod)
}

func (s *search) judge(n *Node, pod *node.Pod) Judgement {
	j := Judgement{IsAligned: true}
	verdict, isComplete := s.follow(n, pod, func(tried *attempt, rejection *Rejection) {
		j.IsAligned = j.IsAligned && rejection == nil && !tried.isMisaligned
		if rejection == nil {
			j.Fill = tried.fill()
		} else if j.Reason == "" {
			j.Reason = rejection.Reason
			j.IsNodeFull = len(rejection.Rooms) == 1 && rejection.Rooms[0].Zone == node.NoZone
		}
	})
	if !isComplete && s.retry(n) {
		return s.judge(n, pod)
	}
	if !isComplete {
		return Judgement{Verdict: Uncertain}
	}
	j.Verdict = verdict
	return j
}

// fill returns Judgement.Fill for an attempt that has admitted the pod.
func (a *attempt) fill() float64 {
	var shares, kinds float64
	add := func(free, total int64) {
		if total > 0 {
			shares += 1 - float64(free)/float64(total)
			kinds++
		}
	}
	for _, placed := range a.placements {
		add(a.free.CPUs.Sum(placed.CPUZones), a.cpusPerZone.Sum(placed.CPUZones))
		add(a.memoryOn(placed.MemoryZones, corev1.ResourceMemory), a.allocatableMemoryOn(placed.MemoryZones, corev1.ResourceMemory))
		for _, device := range placed.Devices {
			add(a.freeOn(device.Zones, device.Resource), a.devicesOn(device.Zones, device.Resource))
		}
	}
	return shares / max(1, kinds)
}
