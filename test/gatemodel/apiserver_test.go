package gatemodel

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

type object = v1alpha2.NodeResourceTopology

// apiServer stores Pods and objects, and keeps every change for the watches. The world's mutex guards it.
type apiServer struct {
	version int
	pods    map[string]*corev1.Pod
	objects map[string]*object
	// A Pod that was deleted is in podEvents with no phase.
	podEvents    []*corev1.Pod
	objectEvents []*object
	// changed is closed by the next change.
	changed chan struct{}
}

func (a *apiServer) nextVersion() string {
	a.version++
	close(a.changed)
	a.changed = make(chan struct{})
	return strconv.Itoa(a.version)
}

func (a *apiServer) storePod(pod *corev1.Pod) *corev1.Pod {
	pod.ResourceVersion = a.nextVersion()
	a.pods[pod.Name] = pod
	if pod.Status.Phase == "" {
		delete(a.pods, pod.Name)
	}
	a.podEvents = append(a.podEvents, pod)
	return pod
}

// editPod returns nil for a pod that is gone.
func (a *apiServer) editPod(name string, edit func(*corev1.Pod)) *corev1.Pod {
	last := a.pods[name]
	if last == nil {
		return nil
	}
	next := last.DeepCopy()
	edit(next)
	if reflect.DeepEqual(last, next) {
		return last
	}
	return a.storePod(next)
}

func (a *apiServer) storeObject(o *object) *object {
	o.ResourceVersion = a.nextVersion()
	a.objects[o.Name] = o
	a.objectEvents = append(a.objectEvents, o)
	return o
}

// podsOn returns the pods of a node, or for "" the waiting ones, the oldest first.
func (a *apiServer) podsOn(nodeName string) (pods []*corev1.Pod) {
	for _, name := range slices.Sorted(maps.Keys(a.pods)) {
		if a.pods[name].Spec.NodeName == nodeName {
			pods = append(pods, a.pods[name])
		}
	}
	return pods
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if condition.Message != "" {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	}
}

var (
	errNotFound = apierrors.NewNotFound(corev1.Resource("pods"), "")
	errConflict = apierrors.NewConflict(corev1.Resource("pods"), "", errors.New("it has changed"))
	errLost     = errors.New("the connection broke")
)

// request carries out one of a gate's requests. It or its answer can be late, or lost.
func request[T any](ctx context.Context, r *replica, do func() (T, error)) (result T, err error) {
	travels := func() bool { return backoff.Sleep(ctx, r.delay(6*time.Second)) && r.ctx.Err() == nil && !r.fails(50) }
	if !travels() {
		return result, errLost
	}
	r.locked(func() { result, err = do() })
	if !travels() {
		return result, errLost
	}
	return result, err
}

func (r *replica) Pod(ctx context.Context, name node.PodName) (*corev1.Pod, error) {
	return request(ctx, r, func() (*corev1.Pod, error) {
		if r.pods[name.Name] == nil {
			return nil, errNotFound
		}
		return r.pods[name.Name], nil
	})
}

func (r *replica) Object(ctx context.Context, name string) (*object, error) {
	return request(ctx, r, func() (*object, error) { return r.objects[name], nil })
}

func (r *replica) Budgets(ctx context.Context) ([]cluster.Budget, error) {
	return request(ctx, r, func() ([]cluster.Budget, error) { return nil, nil })
}

func (*replica) VolumeAffinities(context.Context, *cluster.Pod) ([]*corev1.NodeSelector, error) {
	return nil, nil
}

func (r *replica) Reserve(ctx context.Context, name, version string, reservations nrt.Reservations) (*object, error) {
	return request(ctx, r, func() (*object, error) {
		if r.objects[name].ResourceVersion != version {
			return nil, errConflict
		}
		next := r.objects[name].DeepCopy()
		next.Annotations[nrt.ReservationsAnnotation] = reservations.Encode()
		return r.storeObject(next), nil
	})
}

func (r *replica) Bind(_ context.Context, name node.PodName, _ types.UID, nodeName string) error {
	return r.bind(name.Name, nodeName)
}

func (r *replica) Wake(ctx context.Context, pod *cluster.Pod) error {
	_, err := request(ctx, r, func() (*corev1.Pod, error) { return r.editPod(pod.Name.Name, r.wake), nil })
	return err
}

func (a *apiServer) wake(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cluster.WakeAnnotation, strconv.Itoa(a.version))
}

func (r *replica) Nominate(ctx context.Context, pod *cluster.Pod, nodeName string, preemption cluster.Preemption) (*corev1.Pod, error) {
	return request(ctx, r, func() (*corev1.Pod, error) {
		if stored := r.pods[pod.Name.Name]; stored == nil || stored.ResourceVersion != pod.Metadata.ResourceVersion {
			return nil, errConflict
		}
		r.note("nominates %q for %s: %s", nodeName, pod.Name.Name, preemption)
		return r.editPod(pod.Name.Name, func(stored *corev1.Pod) {
			stored.Status.NominatedNodeName = nodeName
			if nodeName == "" {
				r.wake(stored)
			}
			if preemption != pod.Preemption {
				setCondition(stored, corev1.PodCondition{
					Type: cluster.PreemptionCondition, Status: corev1.ConditionTrue, Message: string(preemption), LastTransitionTime: metav1.Now(),
				})
			}
		}), nil
	})
}

func (r *replica) Evict(ctx context.Context, victim *cluster.Pod, message string) (bool, error) {
	return request(ctx, r, func() (bool, error) {
		stored := r.pods[victim.Name.Name]
		if stored == nil || stored.DeletionTimestamp != nil {
			return false, nil
		}
		r.note("evicts %s: %s", stored.Name, message)
		r.checkEviction(stored)
		r.deletePod(stored.Name)
		return true, nil
	})
}

func (*replica) Event(*cluster.Pod, string, string) {}
