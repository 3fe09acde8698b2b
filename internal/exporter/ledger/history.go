package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// History is what a series of readings has shown that the last one alone does not. Snapshots store it.
type History struct {
	Incomplete *Incomplete `json:"torn,omitempty"`
	CPUOff     bool        `json:"cpuOff,omitempty"`
	MemoryOff  bool        `json:"memoryOff,omitempty"`
	// Lost has the last holdings of live pods that List no longer shows, in order of name.
	Lost       []node.PodResources     `json:"lost,omitempty"`
	DoubtSince map[types.UID]time.Time `json:"doubtSince,omitempty"`
}

// History returns what Replay needs to give the same statement again.
func (l *Ledger) History(s *Statement) History {
	h := History{Incomplete: s.Incomplete, CPUOff: s.CPUManagerOff, MemoryOff: s.MemoryManagerOff, DoubtSince: map[types.UID]time.Time{}}
	for _, pod := range s.Pods {
		if pod.Doubt != node.NoDoubt {
			h.DoubtSince[pod.Object.UID] = pod.DoubtSince
		}
		if pod.Doubt == node.Lost {
			h.Lost = append(h.Lost, *l.accounts[keyOf(pod.Object)].listed)
		}
	}
	return h
}

// Replay returns the statement for a stored reading.
func Replay(r *node.Reading, h History, published []node.ZoneDevice) *Statement {
	l := New()
	l.resumed = &h
	l.kubelet.cpu.off = h.CPUOff
	l.kubelet.memory.off = h.MemoryOff
	l.RecallDeviceNames(published)
	s := l.Update(r)
	s.Incomplete = h.Incomplete
	return s
}

// restore gives a new account its history.
func (h *History) restore(a *account) {
	since, isInDoubt := h.DoubtSince[a.object.UID]
	if isInDoubt {
		a.doubtSince = since
	} else {
		// It started long enough ago for the state files to have caught up.
		a.hasStarted = a.object.HasStarted()
	}
	i := slices.IndexFunc(h.Lost, func(pod node.PodResources) bool { return pod.Name == a.object.Name })
	if i >= 0 && h.Lost[i].Holds() {
		a.phase = lost
		a.listed = &h.Lost[i]
	}
}
