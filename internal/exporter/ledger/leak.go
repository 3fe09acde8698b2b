package ledger

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// leak follows the CPUs that are neither in the CPU manager's defaultCpuSet nor in one of its entries.
//
// The kubelet moves a CPU between the two in two writes, so every pod's CPUs look leaked for a moment at its start and
// at its end. A leak that lasts comes from a crash between the writes. So CPUs are added here only by a reading that has
// called the kubelet, as every reading after a restart has.
type leak struct {
	cpus  []int
	since time.Time
}

func (l *leak) report(s *Statement) {
	r := s.Reading
	var cpus []int
	for _, cpu := range s.Allocatable.CPUs {
		if _, isKnown := slices.BinarySearch(r.State.UnleakedCPUs, cpu); isKnown || len(r.State.UnleakedCPUs) == 0 {
			continue
		}
		if _, isConfirmed := slices.BinarySearch(l.cpus, cpu); isConfirmed || !r.SkippedList {
			cpus = append(cpus, cpu)
		} else {
			s.FollowUp.Unsettled = true
		}
	}
	if len(l.cpus) == 0 {
		l.since = r.At
	}
	l.cpus = cpus
	if len(cpus) == 0 {
		return
	}
	s.LeakedCPUs, s.LeakedSince = cpus, l.since
	if overdue := l.since.Add(node.OverdueAfter); r.At.Before(overdue) {
		s.FollowUp.changesAt(overdue)
	}
}
