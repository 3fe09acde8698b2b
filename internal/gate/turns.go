package gate

import (
	"maps"
	"slices"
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

func (r reservation) isFor(pod *cluster.Pod) bool {
	return r.pod != nil && r.pod.Metadata.UID == pod.Metadata.UID
}

// line is the bindings for one node that the cluster does not show yet.
type line struct {
	// reservation is the last that was allowed.
	reservation
	// held has the pods whose bindings await their verdict. It is replaced, and never modified.
	held []*cluster.Pod
}

// turns lets one pod at a time go for a node's zones.
type turns struct {
	mutex sync.Mutex
	// lines has no entry for a node whose line is empty.
	lines map[string]line
	// changed has a channel for each node that a binding waits for. A change of the node closes it.
	changed map[string]chan struct{}
}

func newTurns() *turns {
	return &turns{lines: map[string]line{}, changed: map[string]chan struct{}{}}
}

// edit changes a node's line. The caller holds the lock.
func (t *turns) edit(name string, edit func(*line)) {
	l := t.lines[name]
	edit(&l)
	t.lines[name] = l
	if l.pod == nil && len(l.held) == 0 {
		delete(t.lines, name)
	}
}

// join puts a pod into a node's line, until leave.
func (t *turns) join(name string, pod *cluster.Pod) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.edit(name, func(l *line) { l.held = append(slices.Clip(l.held), pod) })
}

func (t *turns) leave(name string, pod *cluster.Pod) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.edit(name, func(l *line) {
		i := slices.Index(l.held, pod)
		l.held = slices.Concat(l.held[:i], l.held[i+1:])
	})
}

// take calls decide with the node's line, while no other binding can. If that returns a pod, it has the turn.
// The channel is closed by the node's next change.
func (t *turns) take(name string, decide func(line) *cluster.Pod) <-chan struct{} {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if pod := decide(t.lines[name]); pod != nil {
		t.edit(name, func(l *line) { l.reservation = reservation{pod, time.Now().Add(reservationLife)} })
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
	for name, l := range t.lines {
		if l.isFor(pod) {
			t.edit(name, func(l *line) { l.reservation = reservation{} })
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

func (t *turns) snapshot() map[string]line {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return maps.Clone(t.lines)
}
