// Package cluster keeps a trimmed copy of a cluster's NodeResourceTopology objects, Nodes and Pods, whichever exporter runs there.
package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const boundPods = "spec.nodeName!="

// Cluster is the copy.
type Cluster struct {
	// Missing has a line for each thing that may not be listed, with what that costs.
	Missing []string

	api   *kube.Client
	feeds []*feed

	mutex   sync.Mutex
	objects map[string]*consumer.Stored
	// nodes and pods are nil if they may not be listed.
	nodes map[string]*corev1.Node
	pods  podsByNode
	// dirty holds the nodes that something has happened to.
	dirty map[string]bool
}

// Member is all that the cluster has under one node's name. Nothing in it is ever modified.
type Member struct {
	Name string
	// Object and Node are nil if there is none.
	Object *consumer.Stored
	Node   *corev1.Node
	// Pods has those that are bound to the node, in order of name.
	Pods                  []node.Pod
	KnowsNodes, KnowsPods bool
}

// Kubelet returns the node as far as the API shows it.
func (m Member) Kubelet() *admission.Node {
	var allocatable []node.Request
	if m.Node != nil {
		allocatable = node.RequestsOf(m.Node.Status.Allocatable)
	}
	pods := make([]*node.Pod, len(m.Pods))
	for i := range m.Pods {
		pods[i] = &m.Pods[i]
	}
	return admission.New(m.Object.Inventory(allocatable, pods))
}

type podsByNode map[string]map[node.PodName]node.Pod

func (p podsByNode) set(pod *corev1.Pod, deleted bool) {
	name, trimmed := pod.Spec.NodeName, node.TrimPod(pod)
	if p[name] == nil {
		p[name] = map[node.PodName]node.Pod{}
	}
	setOrDelete(p[name], trimmed.Name, trimmed, deleted)
}

// trimNode keeps what decides whether a pod may go to the node.
func trimNode(whole *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: whole.Name, UID: whole.UID, Labels: whole.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: whole.Spec.Unschedulable, Taints: whole.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: whole.Status.Allocatable},
	}
}

// feed is one kind of object. Both functions return the version to watch from.
type feed struct {
	list    func(context.Context) (string, error)
	watch   func(ctx context.Context, version string) (string, error)
	version string
	// loss says what is lost if the kind may not be listed. It is empty for one that is needed.
	loss string
}

// Load lists the cluster.
func Load(ctx context.Context, api *kube.Client) (*Cluster, error) {
	c := &Cluster{api: api, Missing: []string{}, dirty: map[string]bool{}}
	feeds := []*feed{
		{list: c.listObjects, watch: c.watchObjects},
		{list: c.listPods, watch: c.watchPods, loss: "Pods, so fingerprints are not checked, and their requests are not counted: "},
		{list: c.listNodes, watch: c.watchNodes, loss: "Nodes, so those without an object are not shown, and their allocatable is not heeded: "},
	}
	errs := make([]error, len(feeds))
	var listing sync.WaitGroup
	for i, f := range feeds {
		listing.Go(func() { f.version, errs[i] = f.list(ctx) })
	}
	listing.Wait()
	for i, f := range feeds {
		switch err := errs[i]; {
		case err == nil:
			c.feeds = append(c.feeds, f)
		case apierrors.IsForbidden(err) && f.loss != "":
			c.Missing = append(c.Missing, f.loss+err.Error())
		case apierrors.IsNotFound(err):
			return nil, nrtupdater.ErrNoCRD
		default:
			return nil, err
		}
	}
	return c, nil
}

// Members returns every node, in order of name. Follow reports the changes from here on.
func (c *Cluster) Members() []Member {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	clear(c.dirty)
	return c.members(c.names())
}

// KnowsNodes tells whether Nodes may be listed.
func (c *Cluster) KnowsNodes() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.nodes != nil
}

func (c *Cluster) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.objects)), maps.Keys(c.nodes))
}

func (c *Cluster) members(names []string) (members []Member) {
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		pods := slices.SortedFunc(maps.Values(c.pods[name]), func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
		members = append(members, Member{name, c.objects[name], c.nodes[name], pods, c.nodes != nil, c.pods != nil})
	}
	return members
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
	objects := map[string]*consumer.Stored{}
	version, err := c.api.ListTopologies(ctx, func(stored *v1alpha2.NodeResourceTopology) { objects[stored.Name] = consumer.Read(stored) })
	c.replace(err, func() { c.objects = objects })
	return version, err
}

func (c *Cluster) watchObjects(ctx context.Context, version string) (string, error) {
	return c.api.WatchTopologies(ctx, version, func(stored *v1alpha2.NodeResourceTopology, deleted bool) {
		c.change(stored.Name, func() { setOrDelete(c.objects, stored.Name, consumer.Read(stored), deleted) })
	})
}

func (c *Cluster) listNodes(ctx context.Context) (string, error) {
	nodes := map[string]*corev1.Node{}
	version, err := kube.ListAll(ctx, c.api, kube.Nodes, "", func(node *corev1.Node) { nodes[node.Name] = trimNode(node) })
	c.replace(err, func() { c.nodes = nodes })
	return version, err
}

func (c *Cluster) watchNodes(ctx context.Context, version string) (string, error) {
	return kube.Watch(ctx, c.api, kube.Nodes, metav1.ListOptions{ResourceVersion: version}, func(node *corev1.Node, deleted bool) {
		c.change(node.Name, func() { setOrDelete(c.nodes, node.Name, trimNode(node), deleted) })
	})
}

func (c *Cluster) listPods(ctx context.Context) (string, error) {
	pods := podsByNode{}
	version, err := kube.ListAll(ctx, c.api, kube.Pods, boundPods, func(pod *corev1.Pod) { pods.set(pod, false) })
	c.replace(err, func() { c.pods = pods })
	return version, err
}

func (c *Cluster) watchPods(ctx context.Context, version string) (string, error) {
	return kube.Watch(ctx, c.api, kube.Pods, metav1.ListOptions{FieldSelector: boundPods, ResourceVersion: version}, func(pod *corev1.Pod, deleted bool) {
		c.change(pod.Spec.NodeName, func() { c.pods.set(pod, deleted) })
	})
}

func setOrDelete[K comparable, V any](in map[K]V, key K, value V, deleted bool) {
	if in[key] = value; deleted {
		delete(in, key)
	}
}
