package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// WakeAnnotation is set on a waiting pod when there is room for it. The scheduler does not watch the objects, and
// would try the pod again only after five minutes. A change of the pod makes it try at once.
const WakeAnnotation = "resource-topology-exporter/woken-at"

const (
	// tick is how closely the waker follows the waits that run out.
	tick = 250 * time.Millisecond
	// A scheduler can miss a change that comes while it is setting the pod aside, so one that does not ask again is
	// woken once more. It does not ask either if its own filters now leave no node.
	mostWakes = 2
	wakeGap   = 2 * time.Second
)

// sleeper is a pod that the filter left no node.
type sleeper struct {
	pod *cluster.Pod
	// refusals is in order of node. It is nil if they were an earlier gate's.
	refusals []refusal
	// due is when to look at all of them again. With the zero time, only a change of one is a reason to.
	due              time.Time
	addedAt, wokenAt time.Time
	wakes            int
	failures         backoff.Outage
}

// refusal is the filter's answer for one node.
type refusal struct {
	node        string
	isRejection bool
}

func refusalsOf(names []string, decisions []decision) []refusal {
	refusals := make([]refusal, len(names))
	for i, name := range names {
		refusals[i] = refusal{name, decisions[i].isRejection()}
	}
	slices.SortFunc(refusals, func(a, b refusal) int { return cmp.Compare(a.node, b.node) })
	return refusals
}

// waker keeps the sleepers. Only its own goroutine changes one that has been added.
type waker struct {
	gate *Gate
	poke chan struct{}

	mutex    sync.Mutex
	sleepers map[types.UID]*sleeper
	changed  sets.Set[string]
}

func newWaker(g *Gate) *waker {
	return &waker{gate: g, poke: make(chan struct{}, 1), sleepers: map[types.UID]*sleeper{}, changed: sets.New[string]()}
}

// add is due at once, since a node may have changed while the filter ran.
func (w *waker) add(pod *cluster.Pod, refusals []refusal) {
	s := &sleeper{pod: pod, refusals: refusals, addedAt: time.Now(), due: time.Now()}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.sleepers[pod.Metadata.UID] = s
}

// adopt wakes the pods that were refused before a restart or an outage, so that the filter hears of them again.
func (w *waker) adopt(unbound []*cluster.Pod) {
	for _, pod := range unbound {
		if strings.Contains(pod.Unschedulable, signature) {
			w.add(pod, nil)
		}
	}
}

func (w *waker) forget(pod *cluster.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.sleepers, pod.Metadata.UID)
}

// recheck notes that a node has changed.
func (w *waker) recheck(name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.sleepers) == 0 {
		return
	}
	w.changed.Insert(name)
	select {
	case w.poke <- struct{}{}:
	default:
	}
}

func (w *waker) count() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.sleepers)
}

func (w *waker) run(ctx context.Context) {
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
		case <-w.poke:
		}
		if w.gate.Ready() == nil {
			w.round(ctx)
		}
	}
}

// round takes one pod after the other, so that the rest sleep on once the room is taken.
func (w *waker) round(ctx context.Context) {
	w.mutex.Lock()
	sleepers := slices.Collect(maps.Values(w.sleepers))
	changed := w.changed.UnsortedList()
	w.changed.Clear()
	w.mutex.Unlock()
	slices.SortFunc(sleepers, func(a, b *sleeper) int { return cmp.Compare(b.pod.Priority, a.pod.Priority) })
	for _, s := range sleepers {
		if w.hasLeft(s) {
			w.forget(s.pod)
		} else if w.hasNews(s, changed) {
			w.wake(ctx, s)
		}
	}
}

// hasLeft finds a pod that was bound or deleted while the filter ran. A new one may not be in the cluster's copy yet.
func (w *waker) hasLeft(s *sleeper) bool {
	pod := w.gate.cluster.Pod(s.pod.Name)
	isWaiting := pod != nil && pod.NodeName == "" && pod.Metadata.UID == s.pod.Metadata.UID
	return !isWaiting && time.Since(s.addedAt) > w.gate.Patience
}

// hasNews looks at the nodes that have changed, or at all of them for a sleeper that is due.
// News is room, or that a wait has ended with none, so that the pod's events give the true reason.
func (w *waker) hasNews(s *sleeper, changed []string) bool {
	var refusals []refusal
	switch isDue := !s.due.IsZero() && time.Now().After(s.due); {
	case isDue && s.refusals == nil:
		return true
	case isDue:
		refusals = s.refusals
		s.due = time.Time{}
	case time.Since(s.wokenAt) > wakeGap:
		for _, name := range changed {
			if i, found := slices.BinarySearchFunc(s.refusals, name, func(r refusal, name string) int { return cmp.Compare(r.node, name) }); found {
				refusals = append(refusals, s.refusals[i])
			}
		}
	}
	if len(refusals) == 0 {
		return false
	}
	look := w.gate.situations()
	for _, r := range refusals {
		d := look(r.node).forFilter(s.pod)
		if d.passes() || d.isRejection() && !r.isRejection {
			return true
		}
		s.due = earlier(s.due, d.until)
	}
	return false
}

func (w *waker) wake(ctx context.Context, s *sleeper) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := w.gate.client.Annotate(ctx, s.pod.Name, WakeAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	isGone := apierrors.IsNotFound(err)
	s.wokenAt = time.Now()
	s.due = s.wokenAt.Add(wakeGap)
	switch {
	case err == nil:
		s.wakes++
		w.gate.metrics.wakes.WithLabelValues("ok").Inc()
	case !isGone:
		w.gate.metrics.wakes.WithLabelValues("failed").Inc()
		w.gate.log.Warn("cannot wake a pod, so it may wait for five minutes", "pod", s.pod.Name, "err", err)
		s.due = time.Now().Add(s.failures.Fail())
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	// The filter may have added the pod anew meanwhile.
	if (isGone || s.wakes >= mostWakes) && w.sleepers[s.pod.Metadata.UID] == s {
		delete(w.sleepers, s.pod.Metadata.UID)
	}
}
