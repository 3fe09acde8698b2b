package nodes

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// No scheduler hashes a pod that is unbound or Pending.
const hashablePods = "spec.nodeName!=,status.phase!=Pending"

// Overview is the whole cluster.
type Overview struct {
	Nodes []Node `json:"nodes"`
	// Missing has a line for each thing that may not be listed, with what that costs.
	Missing []string `json:"missing"`
}

// Cluster holds a trimmed copy of the objects, the Nodes and the Pods.
type Cluster struct {
	api     *kube.Client
	rule    fingerprint.Rule
	feeds   []*feed
	missing []string

	mutex   sync.Mutex
	objects map[string]Node
	// nodes and pods are nil if they may not be listed. pods is keyed by node.
	nodes map[string]bool
	pods  podsByNode
	// dirty holds the nodes that something has happened to.
	dirty map[string]bool
}

type podsByNode map[string]map[node.PodName]node.Pod

func (p podsByNode) set(pod *corev1.Pod, deleted bool) {
	name, trimmed := pod.Spec.NodeName, node.TrimPod(pod)
	if p[name] == nil {
		p[name] = map[node.PodName]node.Pod{}
	}
	setOrDelete(p[name], trimmed.Name, trimmed, deleted)
}

// feed is one kind of object. Both functions return the version to watch from.
type feed struct {
	list    func(context.Context) (string, error)
	watch   func(ctx context.Context, version string) (string, error)
	version string
}

// Load lists the cluster. The rule's method is not used, since each object names its own.
func Load(ctx context.Context, api *kube.Client, rule fingerprint.Rule) (*Cluster, error) {
	c := &Cluster{api: api, rule: rule, missing: []string{}, dirty: map[string]bool{}}
	for _, source := range []struct {
		feed
		loss string
	}{
		{feed{list: c.listObjects, watch: c.watchObjects}, ""},
		{feed{list: c.listPods, watch: c.watchPods}, "Pods, so fingerprints are not checked: "},
		{feed{list: c.listNodes, watch: c.watchNodes}, "Nodes, so those without an object are not shown: "},
	} {
		var err error
		switch source.version, err = source.list(ctx); {
		case err == nil:
			c.feeds = append(c.feeds, &source.feed)
		case apierrors.IsForbidden(err) && source.loss != "":
			c.missing = append(c.missing, source.loss+err.Error())
		case apierrors.IsNotFound(err):
			return nil, nrtupdater.ErrNoCRD
		default:
			return nil, err
		}
	}
	return c, nil
}

// Overview returns every node, in order of name.
func (c *Cluster) Overview() Overview {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return Overview{c.describe(c.names()), c.missing}
}

func (c *Cluster) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.objects)), maps.Keys(c.nodes))
}

func (c *Cluster) describe(names []string) []Node {
	slices.Sort(names)
	described := []Node{}
	for _, name := range slices.Compact(names) {
		node, hasObject := c.objects[name]
		switch {
		case !hasObject && c.nodes[name]:
			node = Node{Name: name, State: NoObject}
		case !hasObject:
			node = Node{Name: name, State: Gone}
		case c.nodes != nil && !c.nodes[name]:
			node.State = NoNode
		}
		if hasObject {
			node.judge(c.rule, c.pods[name], c.pods != nil)
		}
		described = append(described, node)
	}
	return described
}

// change applies an event about one node.
func (c *Cluster) change(node string, apply func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	apply()
	c.dirty[node] = true
}

// replace applies a new list, if that worked. Any node may have changed, come or gone.
func (c *Cluster) replace(listErr error, apply func()) {
	if listErr != nil {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.names()
	apply()
	for _, name := range append(before, c.names()...) {
		c.dirty[name] = true
	}
}

func (c *Cluster) listObjects(ctx context.Context) (string, error) {
	objects := map[string]Node{}
	version, err := c.api.ListTopologies(ctx, func(stored *v1alpha2.NodeResourceTopology) { objects[stored.Name] = summarize(stored) })
	c.replace(err, func() { c.objects = objects })
	return version, err
}

func (c *Cluster) watchObjects(ctx context.Context, version string) (string, error) {
	return c.api.WatchTopologies(ctx, version, func(stored *v1alpha2.NodeResourceTopology, deleted bool) {
		c.change(stored.Name, func() { setOrDelete(c.objects, stored.Name, summarize(stored), deleted) })
	})
}

func (c *Cluster) listNodes(ctx context.Context) (string, error) {
	nodes := map[string]bool{}
	version, err := kube.ListAll(ctx, c.api, kube.NodeNames, "", func(node *metav1.PartialObjectMetadata) { nodes[node.Name] = true })
	c.replace(err, func() { c.nodes = nodes })
	return version, err
}

func (c *Cluster) watchNodes(ctx context.Context, version string) (string, error) {
	return kube.Watch(ctx, c.api, kube.NodeNames, metav1.ListOptions{ResourceVersion: version}, func(node *metav1.PartialObjectMetadata, deleted bool) {
		c.change(node.Name, func() { setOrDelete(c.nodes, node.Name, true, deleted) })
	})
}

func (c *Cluster) listPods(ctx context.Context) (string, error) {
	pods := podsByNode{}
	version, err := kube.ListAll(ctx, c.api, kube.Pods, hashablePods, func(pod *corev1.Pod) { pods.set(pod, false) })
	c.replace(err, func() { c.pods = pods })
	return version, err
}

func (c *Cluster) watchPods(ctx context.Context, version string) (string, error) {
	return kube.Watch(ctx, c.api, kube.Pods, metav1.ListOptions{FieldSelector: hashablePods, ResourceVersion: version}, func(pod *corev1.Pod, deleted bool) {
		c.change(pod.Spec.NodeName, func() { c.pods.set(pod, deleted) })
	})
}

func setOrDelete[K comparable, V any](in map[K]V, key K, value V, deleted bool) {
	if in[key] = value; deleted {
		delete(in, key)
	}
}
