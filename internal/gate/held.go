package gate

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// maxHeld is far above the pods that a node runs. It bounds the work that a flood of requests can cause.
const maxHeld = 256

// heldBindings has, for each node, the bindings that this gate has yet to answer. It keeps nothing for other nodes.
type heldBindings struct {
	mutex  sync.RWMutex
	queues map[string][]*heldBinding
}

type heldBinding struct {
	pod *cluster.Pod
	// changed has a value once there is a reason to judge the binding again.
	changed chan struct{}
	// cancel ends the hold.
	cancel context.CancelFunc
}

func newHeldBindings() *heldBindings { return &heldBindings{queues: map[string][]*heldBinding{}} }

// add puts a binding into its node's queue, by priority and then by age. It returns nil if the queue is full.
func (h *heldBindings) add(name string, pod *cluster.Pod, cancel context.CancelFunc) *heldBinding {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	queue := h.queues[name]
	if len(queue) >= maxHeld {
		return nil
	}
	binding := &heldBinding{pod, make(chan struct{}, 1), cancel}
	i, _ := slices.BinarySearchFunc(queue, pod, func(b *heldBinding, pod *cluster.Pod) int { return cluster.ByPriority(b.pod, pod) })
	h.queues[name] = slices.Insert(queue, i, binding)
	return binding
}

func (h *heldBindings) remove(name string, binding *heldBinding) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.queues[name] = slices.DeleteFunc(h.queues[name], func(b *heldBinding) bool { return b == binding })
	if len(h.queues[name]) == 0 {
		delete(h.queues, name)
	}
}

// on returns the pods in a node's queue, in order.
func (h *heldBindings) on(name string) (pods []*cluster.Pod) {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	for _, binding := range h.queues[name] {
		pods = append(pods, binding.pod)
	}
	return pods
}

func (h *heldBindings) nodes() []string {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	return slices.Collect(maps.Keys(h.queues))
}

// signal has a node's bindings judged again.
func (h *heldBindings) signal(name string) {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	for _, binding := range h.queues[name] {
		notify(binding.changed)
	}
}

// cancel ends the holds of a pod that was deleted, or bound elsewhere.
func (h *heldBindings) cancel(pod *cluster.Pod) {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	for _, queue := range h.queues {
		for _, binding := range queue {
			if binding.pod.Is(pod) {
				binding.cancel()
			}
		}
	}
}

// notify fills a channel that holds one value, unless it is full already.
func notify(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
