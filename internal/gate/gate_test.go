package gate

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

// These tests are about the gate's own timers and memory. test/gate has those with a real API server.

const nodeName = "worker"

// oneNode answers the two reads that a refusal takes. Any write panics, since a refusal must make none.
type oneNode struct {
	API
	object *v1alpha2.NodeResourceTopology
}

func (a oneNode) Object(_ context.Context, name string) (*v1alpha2.NodeResourceTopology, error) {
	if name != nodeName {
		return nil, apierrors.NewNotFound(corev1.Resource("noderesourcetopologies"), name)
	}
	return a.object, nil
}

func (oneNode) Pod(_ context.Context, name node.PodName) (*corev1.Pod, error) {
	return nil, apierrors.NewNotFound(corev1.Resource("pods"), name.Name)
}

// newBusyGate returns a gate whose one node has a pod on its way, so that it holds every further binding.
func newBusyGate() *Gate {
	cache := cluster.New()
	scene := clustertest.NewScene(cache, nodeName, 8, 8)
	api := oneNode{object: scene.Kubelet.Object()}
	options := Options{Patience: placement.DefaultPatience, HasWebhook: true}
	g := New(api, cache, options, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	g.NoteWatches(nil)
	scene.Bind(clustertest.Pod("on-its-way", 0, 5))
	return g
}

func (g *Gate) addPending(pod *corev1.Pod) binding {
	g.cache.SetPod(pod)
	return binding{name: node.TrimPod(pod).Name, uid: pod.UID, node: nodeName}
}

func TestAHoldEndsBeforeTheSchedulerGivesUp(t *testing.T) {
	for scheduler, want := range map[string]time.Duration{corev1.DefaultSchedulerName: placement.LongestHold, kaiScheduler: kaiHold} {
		synctest.Test(t, func(t *testing.T) {
			g := newBusyGate()
			pod := clustertest.Pod("next", 0, 5)
			pod.Spec.SchedulerName = scheduler
			began := time.Now()
			a, err := g.judgeBinding(t.Context(), g.addPending(pod))
			if held := time.Since(began); err != nil || a.cause != placement.PodsOnTheirWay || held != want {
				t.Errorf("a pod of %s got %q and %v after %s, want a refusal after %s", scheduler, a.cause, err, held, want)
			}
		})
	}
}

func TestAHoldEndsWithItsPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newBusyGate()
		b := g.addPending(clustertest.Pod("next", 0, 5))
		go g.review(t.Context(), b)
		synctest.Wait()
		if len(g.held.on(nodeName)) != 1 {
			t.Fatal("the binding is not held")
		}
		g.cache.DeletePod(b.name)
		synctest.Wait()
		if len(g.held.nodes()) > 0 {
			t.Error("the binding of a deleted pod is still held")
		}
	})
}

func TestHeldBindingsGoByPriorityAndThenByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := newHeldBindings()
		oldest := clustertest.Pod("oldest", 0, 1)
		time.Sleep(time.Second)
		for _, pod := range []*corev1.Pod{clustertest.Pod("late", 0, 1), oldest, clustertest.Pod("urgent", 10, 1)} {
			held.add(nodeName, cluster.TrimPod(pod), nil)
		}
		var order []string
		for _, pod := range held.on(nodeName) {
			order = append(order, pod.Name.Name)
		}
		if want := []string{"urgent", "oldest", "late"}; !slices.Equal(order, want) {
			t.Errorf("the order is %v, want %v", order, want)
		}
	})
}

func TestAFloodOfBindingsIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newBusyGate()
		var requests sync.WaitGroup
		for i := range maxHeld + 10 {
			b := g.addPending(clustertest.Pod(strconv.Itoa(i), 0, 5))
			requests.Go(func() {
				if g.review(t.Context(), b) == nil {
					t.Errorf("%s passed", b.name)
				}
			})
		}
		synctest.Wait()
		if count := len(g.held.on(nodeName)); count != maxHeld {
			t.Errorf("%d bindings are held, want %d", count, maxHeld)
		}
		requests.Wait()
	})
}

func TestMadeUpNamesKeepNoMemory(t *testing.T) {
	g := newBusyGate()
	b := g.addPending(clustertest.Pod("next", 0, 5))
	for i := range 100 {
		toMadeUpNode := binding{name: b.name, node: fmt.Sprint("node-", i)}
		ofMadeUpPod := binding{name: node.PodName{Namespace: "default", Name: fmt.Sprint("pod-", i)}, node: nodeName}
		for forged, code := range map[binding]int32{toMadeUpNode: http.StatusForbidden, ofMadeUpPod: http.StatusNotFound} {
			if status := g.review(t.Context(), forged); status == nil || status.Code != code {
				t.Fatalf("%+v got %v, want status %d", forged, status, code)
			}
		}
	}
	kept := []int{len(g.held.queues), len(g.waiting.pods), len(g.waiting.changedAt), len(g.cache.NodeInfos())}
	if want := []int{0, 0, 1, 1}; !slices.Equal(kept, want) {
		t.Errorf("the queues, waiting pods, changed nodes and nodes number %v, want %v", kept, want)
	}
}

func TestOnlyTheOpenRoutePassesAfterThePatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newBusyGate()
		b := g.addPending(clustertest.Pod("next", 0, 5))
		g.NoteWatches(context.DeadlineExceeded)
		time.Sleep(g.Patience)
		if g.reviewOrPass(t.Context(), b) == nil {
			t.Error("a pod passed within the patience")
		}
		time.Sleep(time.Second)
		if status := g.reviewOrPass(t.Context(), b); status != nil {
			t.Errorf("a gate that is cut off refused: %s", status.Message)
		}
		if g.review(t.Context(), b) == nil {
			t.Error("the route that fails closed let a pod pass")
		}
	})
}

func TestOnePreemptionBeginsForOnePod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting := newWaitingPods()
		pod := cluster.TrimPod(clustertest.Pod("urgent", 10, 5))
		if !waiting.beginPreemption(pod, cluster.NewPreemption("a", nil)) || waiting.beginPreemption(pod, cluster.NewPreemption("b", nil)) {
			t.Fatal("want the first preemption to begin, and the second not")
		}
		time.Sleep(assumeFor + time.Millisecond)
		waiting.beginRound(time.Now())
		if len(waiting.assumedOn("a")) > 0 {
			t.Error("a preemption that was never stored still keeps the room")
		}
	})
}

func TestOpenBindsSlowTheFilterButNeverStopIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backlog := newBindBacklog()
		pause := func() time.Duration {
			began := time.Now()
			backlog.pause(t.Context())
			return time.Since(began)
		}
		for range busyBinds {
			backlog.begin()
		}
		stuck := pause()
		time.AfterFunc(time.Millisecond, backlog.end)
		got := []time.Duration{stuck, pause(), pause()}
		if want := []time.Duration{longestPause, time.Millisecond, 0}; !slices.Equal(got, want) {
			t.Errorf("the pauses took %v, want %v", got, want)
		}
	})
}
