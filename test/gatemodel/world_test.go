// Package gatemodel runs three real gates on a virtual clock, between simulated schedulers, kubelets and exporters.
// Each seed gives ten minutes of pods under delays, lost requests, lost events and restarts, and then calm.
// No kubelet may reject a pod, and in the end no pod may wait that fits, or that could preempt.
//
// The seed fixes the odds and the nodes. The order in which goroutines draw from it can still differ between runs,
// so a failure prints its own history.
package gatemodel

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

var seeds = flag.Int("seeds", 4, "how many histories to play")

const (
	ours = "topology-gate"
	// The gates before this one serve the webhook.
	extenderSlot = 2
	// spareCPUs keeps a node's totals from ever being the limit.
	spareCPUs = 100
	storm     = 10 * time.Minute
	calm      = 12 * time.Minute
)

type world struct {
	t       *testing.T
	ctx     context.Context
	running sync.WaitGroup
	began   time.Time

	mutex sync.Mutex
	apiServer
	kubelets []*clustertest.Kubelet
	gates    [extenderSlot + 1]*replica
	// exited has the pods whose containers have ended by themselves.
	exited                sets.Set[string]
	history               []string
	admissions, evictions int

	randomMutex sync.Mutex
	random      *rand.Rand
	// lateOneIn is how rare a long delay is.
	lateOneIn int
}

func (w *world) locked(do func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	do()
}

// await returns false if the world ends before a condition, which is tested under the lock, holds.
func (w *world) await(holds func() bool) bool {
	for w.ctx.Err() == nil {
		var isTrue bool
		var changed <-chan struct{}
		w.locked(func() { isTrue, changed = holds(), w.changed })
		if isTrue {
			return true
		}
		select {
		case <-changed:
		case <-w.ctx.Done():
		}
	}
	return false
}

func (w *world) sleep(delay time.Duration) bool { return backoff.Sleep(w.ctx, delay) }

func (w *world) isStormy() bool { return time.Since(w.began) < storm }

func (w *world) intN(n int) int {
	w.randomMutex.Lock()
	defer w.randomMutex.Unlock()
	return w.random.IntN(n)
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.intN(int(most-least)))
}

// delay is a few milliseconds, and in the storm now and then up to worst.
func (w *world) delay(worst time.Duration) time.Duration {
	if w.fails(w.lateOneIn) {
		return w.between(0, worst)
	}
	return w.between(time.Millisecond, 30*time.Millisecond)
}

func (w *world) fails(oneIn int) bool { return w.isStormy() && w.intN(oneIn) == 0 }

// The caller of the next four holds the lock.

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf("%8.3f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	if !w.t.Failed() {
		w.t.Errorf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.history[max(0, len(w.history)-120):], "\n"))
	}
}

func (w *world) deletePod(name string) {
	w.editPod(name, func(pod *corev1.Pod) {
		pod.DeletionTimestamp = cmp.Or(pod.DeletionTimestamp, new(metav1.Now()))
		if pod.Spec.NodeName == "" {
			pod.Status.Phase = ""
		}
	})
}

// checkEviction wants the victim to have been named in the status of a more urgent pod.
func (w *world) checkEviction(victim *corev1.Pod) {
	w.evictions++
	if !slices.ContainsFunc(w.podEvents, func(pod *corev1.Pod) bool {
		return *pod.Spec.Priority > *victim.Spec.Priority && cluster.TrimPod(pod).Preemption.HasVictim(victim.UID)
	}) {
		w.fail("%s is evicted for no pod of a higher priority", victim.Name)
	}
}

// submit creates bursts of pods through the storm. Most end, by themselves or by a deletion.
func (w *world) submit() {
	for count := 0; w.sleep(w.between(0, 30*time.Second)) && w.isStormy(); {
		for range 1 + w.intN(4) {
			count++
			pod := clustertest.Pod(fmt.Sprintf("pod-%03d", count), int32(w.intN(8)/3), 1+w.intN(6))
			pod.Spec.SchedulerName = []string{ours, corev1.DefaultSchedulerName}[w.intN(2)]
			w.locked(func() {
				w.note("creates %s: %s CPUs, priority %d, %s",
					pod.Name, pod.Spec.Containers[0].Resources.Requests.Cpu(), *pod.Spec.Priority, pod.Spec.SchedulerName)
				w.storePod(pod)
			})
			w.running.Go(func() { w.schedule(pod.Name) })
			w.running.Go(func() { w.endLater(pod.Name) })
		}
	}
}

func (w *world) endLater(name string) {
	if !w.sleep(w.between(0, 2*time.Minute)) || !w.isStormy() {
		return
	}
	exits := w.intN(3) == 0
	w.locked(func() {
		if pod := w.pods[name]; exits && pod != nil && pod.Status.Phase == corev1.PodRunning {
			w.exited.Insert(name)
			w.nextVersion()
		} else {
			w.note("deletes %s", name)
			w.deletePod(name)
		}
	})
}

func (w *world) checkNoneWaitsInVain() {
	for _, pod := range w.podsOn("") {
		for _, k := range w.kubelets {
			cleared := k.Clone()
			for _, other := range w.podsOn(k.Name) {
				if *other.Spec.Priority < *pod.Spec.Priority {
					cleared.End(other)
				}
			}
			if cleared.Admit(pod) {
				w.fail("%s waits, though %s has room for it or could make it: %+v", pod.Name, k.Name, pod.Status)
			}
		}
	}
}

func play(t *testing.T, seed uint64) *world {
	ctx, end := context.WithCancel(t.Context())
	w := &world{t: t, ctx: ctx, began: time.Now(), exited: sets.New[string](), random: rand.New(rand.NewPCG(seed, 0))}
	w.apiServer = apiServer{pods: map[string]*corev1.Pod{}, objects: map[string]*object{}, changed: make(chan struct{})}
	w.lateOneIn = 5 + w.intN(40)
	for i := range 1 + w.intN(3) {
		zones := []int{4 + w.intN(5), 4 + w.intN(5), 4 + w.intN(5)}
		k := clustertest.NewKubelet(fmt.Sprint("node-", i), zones[:2+w.intN(2)]...)
		w.kubelets = append(w.kubelets, k)
		w.storeObject(k.Object())
		w.note("%s has %v", k.Name, k.Zones)
	}
	for slot := range w.gates {
		w.running.Go(func() { w.runGate(slot) })
	}
	synctest.Wait()
	for _, k := range w.kubelets {
		w.running.Go(func() { w.runKubelet(k) })
		w.running.Go(func() { w.runExporter(k) })
	}
	w.running.Go(w.submit)
	time.Sleep(storm + calm)
	w.locked(w.checkNoneWaitsInVain)
	end()
	w.running.Wait()
	return w
}

func TestNoPodDiesAndNoneWaitsForEver(t *testing.T) {
	var admissions, evictions int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := play(t, seed)
				admissions += w.admissions
				evictions += w.evictions
			})
		})
	}
	t.Logf("%d admissions and %d evictions", admissions, evictions)
	if admissions == 0 {
		t.Error("no pod was ever admitted")
	}
}
