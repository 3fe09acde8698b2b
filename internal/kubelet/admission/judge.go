package admission

import (
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Judgement is a verdict without CPU ids or amounts, for those who ask thousands of nodes.
type Judgement struct {
	Verdict Verdict
	// Reason is set if any course ends in a rejection. IsNodeFull then tells that no choice of zones would mend it.
	Reason     Reason
	IsNodeFull bool
	// IsAligned tells that each container gets its resources together, on as few zones as on an empty node.
	IsAligned bool
	// Fill is how full the pod leaves its zones, from 0 to 1. It is the mean over the resources that are pinned.
	Fill float64
}

// spareSearches lets verdicts reuse each other's memory. The gate asks thousands of nodes for each pod, and its
// collector then sets its worst times. This takes what it allocates for each node from 2.3 kB to 0.8.
var spareSearches = sync.Pool{New: func() any { return newBareSearch() }}

// Judge returns the verdict of Admit, in a fraction of its time.
func (n *Node) Judge(pod *node.Pod) Judgement {
	s := spareSearches.Get().(*search)
	defer spareSearches.Put(s)
	spent := s.course
	*s = *newBareSearch()
	s.course = spent
	return s.judge(n, pod)
}

func (s *search) judge(n *Node, pod *node.Pod) Judgement {
	j := Judgement{IsAligned: true}
	verdict, isComplete := s.follow(n, pod, func(course *attempt, rejection *Rejection) {
		j.IsAligned = j.IsAligned && rejection == nil && !course.isMisaligned
		if rejection == nil {
			j.Fill = course.fill()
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

// fill is Judgement.Fill for a course that has admitted the pod.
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
