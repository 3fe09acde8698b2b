package gatemodel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/gate"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// replica is one run of a real gate, with its connection to the simulated API server.
type replica struct {
	*world
	ctx   context.Context
	kill  context.CancelFunc
	gate  *gate.Gate
	cache *cluster.Cluster
	// cutOffSince is zero while the gate is ready. The world's mutex guards it.
	cutOffSince time.Time
}

// runGate keeps one of the gates running, and kills it now and then.
func (w *world) runGate(slot int) {
	for w.ctx.Err() == nil {
		r := &replica{world: w, cache: cluster.New(), cutOffSince: time.Now()}
		r.ctx, r.kill = context.WithCancel(w.ctx)
		options := gate.Options{
			Patience: placement.DefaultPatience, Steered: []string{corev1.DefaultSchedulerName}, SchedulerName: ours,
			Preempts: true, HasWebhook: slot != extenderSlot, HasExtender: slot == extenderSlot,
		}
		r.gate = gate.New(r, r.cache, options, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
		w.locked(func() {
			w.gates[slot] = r
			w.note("gate %d starts", slot)
		})
		w.running.Go(func() { r.gate.Run(r.ctx) })
		w.running.Go(r.follow)
		for w.sleep(w.between(0, 3*time.Minute)) && !w.isStormy() {
		}
		r.kill()
	}
}

// follow lists and watches. A watch lags, and now and then loses events, which the gate learns of only later.
func (r *replica) follow() {
	for _, kubelet := range r.kubelets {
		r.cache.SetNode(kubelet.Node(spareCPUs))
	}
	for r.ctx.Err() == nil {
		podsSeen, objectsSeen := r.list()
		r.gate.NoteWatches(nil)
		r.locked(func() { r.cutOffSince = time.Time{} })
		ctx, breakWatches := context.WithCancel(r.ctx)
		var watches sync.WaitGroup
		watches.Go(func() { watch(ctx, r, &r.objectEvents, objectsSeen, r.cache.SetObject) })
		watches.Go(func() {
			watch(ctx, r, &r.podEvents, podsSeen, func(pod *corev1.Pod) {
				if pod.Status.Phase == "" {
					r.cache.DeletePod(node.TrimPod(pod).Name)
				} else {
					r.cache.SetPod(pod)
				}
			})
		})
		for backoff.Sleep(ctx, r.between(0, 3*time.Minute)) && !r.isStormy() {
		}
		breakWatches()
		watches.Wait()
		backoff.Sleep(r.ctx, r.between(0, 6*time.Second))
		r.locked(func() { r.cutOffSince = time.Now() })
		r.gate.NoteWatches(errLost)
		backoff.Sleep(r.ctx, r.between(0, 2*time.Second)+r.delay(time.Minute))
	}
}

func (r *replica) list() (podsSeen, objectsSeen int) {
	var objects []*object
	r.locked(func() { objects, objectsSeen = slices.Collect(maps.Values(r.objects)), len(r.objectEvents) })
	for _, o := range objects {
		r.cache.SetObject(o)
	}
	backoff.Sleep(r.ctx, r.delay(10*time.Second))
	_, _ = r.cache.ListPods(func(store func(*corev1.Pod)) (version string, _ error) { // This list cannot fail.
		var pods []*corev1.Pod
		r.locked(func() {
			pods, podsSeen, version = slices.Collect(maps.Values(r.pods)), len(r.podEvents), strconv.Itoa(r.version)
		})
		for _, pod := range pods {
			store(pod)
		}
		return version, nil
	})
	return podsSeen, objectsSeen
}

func watch[T any](ctx context.Context, r *replica, events *[]T, seen int, deliver func(T)) {
	for ctx.Err() == nil {
		var batch []T
		var changed <-chan struct{}
		r.locked(func() { batch, changed = (*events)[seen:], r.changed })
		if len(batch) > 0 && !backoff.Sleep(ctx, r.delay(20*time.Second)) {
			return
		}
		for _, event := range batch {
			deliver(event)
			seen++
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// call posts to one of a gate's routes. It returns false if the gate was killed before it answered.
func call[Request, Response any](r *replica, routes http.Handler, path string, request Request, response *Response) bool {
	body, err := json.Marshal(request)
	recorder := httptest.NewRecorder()
	routes.ServeHTTP(recorder, httptest.NewRequestWithContext(r.ctx, http.MethodPost, path, bytes.NewReader(body)))
	if err := cmp.Or(err, json.Unmarshal(recorder.Body.Bytes(), response)); err != nil {
		r.t.Errorf("%s: %v: %s", path, err, recorder.Body)
	}
	return r.ctx.Err() == nil
}
