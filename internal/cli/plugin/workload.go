package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
)

// deepestOwner bounds the chain of owners from a pod to its workload, since owners can form a circle.
const deepestOwner = 5

// workloads finds the pods of any kind that the API server knows, under the names that kubectl takes.
type workloads struct {
	client *cluster.Client
	mapper meta.RESTMapper
	// owners caches the owners of each object that has been read.
	owners map[types.UID][]metav1.OwnerReference
}

// workload is the part of an object that all kinds of workload have in common.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector json.RawMessage `json:"selector"`
	} `json:"spec"`
}

func (s *session) workloads(client *cluster.Client) (*workloads, error) {
	api, err := kube.ConnectWith(s.rules, &s.overrides)
	if err != nil {
		return nil, err
	}
	api.Config.Timeout = cmp.Or(api.Config.Timeout, namesTimeout)
	direct, err := discovery.NewDiscoveryClientForConfig(api.Config)
	if err != nil {
		return nil, err
	}
	kinds := memory.NewMemCacheClient(direct)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(kinds), kinds, nil)
	return &workloads{client, mapper, map[types.UID][]metav1.OwnerReference{}}, nil
}

// podsOf returns the pods that a workload's selector picks or, for a kind that has none, those that it owns. An unknown
// kind gives an error for which meta.IsNoMatchError is true.
func (w *workloads) podsOf(ctx context.Context, namespace, kind, name string) ([]*corev1.Pod, error) {
	resource, err := w.mapper.ResourceFor(schema.ParseGroupResource(strings.ToLower(kind)).WithVersion(""))
	if err != nil {
		return nil, err
	}
	found, err := w.get(ctx, resource, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("namespace %s: %w", namespace, err)
	}
	if selector := found.selector(); !selector.Empty() {
		return w.client.Pods(ctx, namespace, metav1.ListOptions{LabelSelector: selector.String()})
	}
	pods, err := w.client.Pods(ctx, namespace, metav1.ListOptions{})
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !w.leadTo(ctx, found, pod.OwnerReferences, deepestOwner) }), err
}

func (w *workloads) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*workload, error) {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	absPath := path.Join(root, resource.Group, resource.Version, "namespaces", namespace, resource.Resource, name)
	return cluster.Get[workload](ctx, w.client, absPath, nil)
}

// selector reads a plain map of labels as well as a LabelSelector, since kinds use both. It is empty if there is
// neither.
func (w *workload) selector() labels.Selector {
	var plain labels.Set
	if json.Unmarshal(w.Spec.Selector, &plain) == nil {
		return plain.AsSelector()
	}
	var full metav1.LabelSelector
	_ = json.Unmarshal(w.Spec.Selector, &full) // What does not decode selects nothing in particular.
	selector, err := metav1.LabelSelectorAsSelector(&full)
	if err != nil {
		return labels.Everything()
	}
	return selector
}

// leadTo tells whether one of some owners is the workload, or is owned by it.
func (w *workloads) leadTo(ctx context.Context, target *workload, owners []metav1.OwnerReference, depth int) bool {
	return depth > 0 && slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool {
		return owner.UID == target.UID || w.leadTo(ctx, target, w.ownersOf(ctx, target.Namespace, owner), depth-1)
	})
}

// ownersOf returns the owners of an object. One that is gone, or may not be read, counts as having none.
func (w *workloads) ownersOf(ctx context.Context, namespace string, object metav1.OwnerReference) []metav1.OwnerReference {
	if owners, isKnown := w.owners[object.UID]; isKnown {
		return owners
	}
	w.owners[object.UID] = nil
	mapping, err := w.mapper.RESTMapping(schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind())
	if err != nil {
		return nil
	}
	if found, err := w.get(ctx, mapping.Resource, namespace, object.Name); err == nil {
		w.owners[object.UID] = found.OwnerReferences
	}
	return w.owners[object.UID]
}
