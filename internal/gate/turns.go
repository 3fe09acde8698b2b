package gate

import (
	"maps"
	"sync"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// reservationLife is how long an allowed binding may take to show. It can fail without the gate's hearing of it,
// and other webhooks have this long by default.
const reservationLife = 10 * time.Second

// reservation is a binding that was allowed, and that the cluster does not show yet.
type reservation struct {
	pod   *cluster.Pod
	until time.Time
}

func (r reservation) isFor(pod *cluster.Pod) bool { return r.pod.Metadata.UID == pod.Metadata.UID }

// turns lets one pod at a time go for a node's zones.
type turns struct {
	mutex sync.Mutex
	// reserved has the last reservation of each node.
	reserved map[string]reservation
	// changed has a channel for each node that a binding waits for. A change of the node closes it.
	changed map[string]chan struct{}
}

func newTurns() *turns {
	return &turns{reserved: map[string]reservation{}, changed: map[string]chan struct{}{}}
}

// take calls decide with the node's reservation, while no other binding can. If that returns a pod, it has the turn.
// The channel is closed by the node's next change.
func (t *turns) take(name string, decide func(reservation) *cluster.Pod) <-chan struct{} {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if pod := decide(t.reserved[name]); pod != nil {
		t.reserved[name] = reservation{pod, time.Now().Add(reservationLife)}
	}
	if t.changed[name] == nil {
		t.changed[name] = make(chan struct{})
	}
	return t.changed[name]
}

// release ends a pod's reservations, and returns their nodes.
func (t *turns) release(pod *cluster.Pod) (names []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for name, r := range t.reserved {
		if r.isFor(pod) {
			delete(t.reserved, name)
			names = append(names, name)
		}
	}
	return names
}

// signal wakes the bindings that wait for a node.
func (t *turns) signal(name string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if changed := t.changed[name]; changed != nil {
		close(changed)
		delete(t.changed, name)
	}
}

func (t *turns) snapshot() map[string]reservation {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return maps.Clone(t.reserved)
}
