package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Memory is what a series of readings has shown that the last one alone does not. Snapshots store it.
type Memory struct {
	Incomplete *Incomplete `json:"torn,omitempty"`
	CPUOff     bool        `json:"cpuOff,omitempty"`
	MemoryOff  bool        `json:"memoryOff,omitempty"`
	// Lost has the last holdings of live pods that List no longer shows, in order of name.
	Lost       []node.PodResources     `json:"lost,omitempty"`
	DoubtSince map[types.UID]time.Time `json:"doubtSince,omitempty"`
}

// Memory returns what Replay needs to give the same statement again.
func (l *Ledger) Memory(s *Statement) Memory {
	m := Memory{Incomplete: s.Incomplete, CPUOff: s.CPUManagerOff, MemoryOff: s.MemoryManagerOff, DoubtSince: map[types.UID]time.Time{}}
	for _, pod := range s.Pods {
		if pod.Doubt != NoDoubt {
			m.DoubtSince[pod.Object.UID] = pod.DoubtSince
		}
		if pod.Doubt == Lost {
			m.Lost = append(m.Lost, *l.accounts[podKey{pod.Name, pod.Object.UID}].listed)
		}
	}
	return m
}

// Replay returns the statement for a stored reading.
func Replay(r *node.Reading, m Memory, published []node.ZoneDevice) *Statement {
	l := New()
	l.resumed, l.kubelet.cpu.off, l.kubelet.memory.off = m, m.CPUOff, m.MemoryOff
	l.RecallDeviceNames(published)
	s := l.Update(r)
	s.Incomplete = m.Incomplete
	return s
}

// restore gives a new account its history.
func (m Memory) restore(a *account, object *node.Pod) {
	if since, known := m.DoubtSince[object.UID]; known {
		a.doubtSince = since
	}
	i, isLost := slices.BinarySearchFunc(m.Lost, object.Name, func(pod node.PodResources, name node.PodName) int { return pod.Name.Compare(name) })
	if isLost && m.Lost[i].Holds() {
		a.admitted, a.listed = true, &m.Lost[i]
	}
}
