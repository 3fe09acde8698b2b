package simnode

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// Runner has simulated kubelets act by themselves: each admits or rejects the pods that are bound to its node, one at a
// time, and ends those that are deleted.
type Runner struct {
	mu       sync.Mutex
	queues   map[string]chan *corev1.Pod
	rejected []string
	errs     []error
}

// StartRunner returns once it watches the Pods. It runs until the context ends.
func StartRunner(ctx context.Context, api *controlplane.Client) (*Runner, error) {
	r := &Runner{queues: map[string]chan *corev1.Pod{}}
	return r, FollowPods(ctx, api, "", func(pod *corev1.Pod) {
		r.mu.Lock()
		queue := r.queues[pod.Spec.NodeName]
		r.mu.Unlock()
		if queue != nil {
			queue <- pod
		}
	})
}

// FollowPods visits each version of a namespace's Pods until the context ends, and returns once it has listed them.
// It takes an informer, since a busy API server ends a plain watch that falls behind.
func FollowPods(ctx context.Context, api *controlplane.Client, namespace string, visit func(*corev1.Pod)) error {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api.Core(), "pods", namespace, fields.Everything()),
		ObjectType:    new(corev1.Pod),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { visit(pod.(*corev1.Pod).DeepCopy()) },
			UpdateFunc: func(_, pod any) { visit(pod.(*corev1.Pod).DeepCopy()) },
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return ctx.Err()
}

// Add lets a node's kubelet act until the context ends. It leaves a pod with a finalizer running when that is deleted.
func (r *Runner) Add(ctx context.Context, n *Node) {
	queue := make(chan *corev1.Pod, 1000)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queues[n.Name] = queue
	go func() {
		isRunning := map[types.UID]bool{}
		for {
			select {
			case <-ctx.Done():
				return
			case pod := <-queue:
				if err := r.sync(ctx, n, pod, isRunning); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
					r.mu.Lock()
					r.errs = append(r.errs, err)
					r.mu.Unlock()
				}
			}
		}
	}()
}

// Remove has a node's kubelet hear of no more pods.
func (r *Runner) Remove(n *Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.queues, n.Name)
}

func (r *Runner) sync(ctx context.Context, n *Node, pod *corev1.Pod, isRunning map[types.UID]bool) error {
	wasRunning, isKnown := isRunning[pod.UID]
	if wasRunning && pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 {
		isRunning[pod.UID] = false
		end, err := n.complete(ctx, pod)
		if err != nil {
			return err
		}
		return cmp.Or(n.api.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)), end.Finish())
	}
	if isKnown || pod.Status.Phase != corev1.PodPending {
		return nil
	}
	err := n.Kubelet.Admit(pod)
	isRunning[pod.UID] = err == nil
	if errors.Is(err, simkubelet.ErrTopologyAffinity) {
		r.mu.Lock()
		r.rejected = append(r.rejected, pod.Namespace+"/"+pod.Name)
		r.mu.Unlock()
		return n.patchStatus(ctx, pod, `{"phase":"Failed","reason":"TopologyAffinityError"}`)
	}
	if err != nil {
		return err
	}
	return cmp.Or(n.Kubelet.StartApp(pod), n.SetPhase(ctx, pod, corev1.PodRunning))
}

// Rejected returns the pods that a kubelet has rejected so far, and what else went wrong.
func (r *Runner) Rejected() ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.rejected), errors.Join(r.errs...)
}
