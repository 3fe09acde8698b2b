// Package cluster is a trimmed copy of a cluster's NodeResourceTopology objects, Nodes and Pods, whichever exporter
// runs there. A command loads it once. A server keeps it up to date, and asks it from many goroutines.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Cluster is the copy. All its methods are safe for concurrent use.
type Cluster struct {
	// HidesNodes and HidesPods tell that these may not be listed. They are set before the copy is shared.
	HidesNodes, HidesPods bool

	mutex   sync.RWMutex
	members map[string]*Member
	pods    map[node.PodName]*Pod
}

// Member is all that the cluster has under one node's name. It is never modified: a change makes a new Member.
type Member struct {
	Name string
	// Object and Node are nil if there is none.
	Object *consumer.Stored
	Node   *corev1.Node
	// Pods has those that are bound to the node, in order of name.
	Pods []*Pod
}

// Kubelet returns the node as far as the API shows it.
func (m *Member) Kubelet() *admission.Node {
	var allocatable []node.Request
	if m.Node != nil {
		allocatable = node.RequestsOf(m.Node.Status.Allocatable)
	}
	pods := make([]*node.Pod, len(m.Pods))
	for i, pod := range m.Pods {
		pods[i] = &pod.Pod
	}
	return admission.New(m.Object.Inventory(allocatable, pods))
}

// Pod is a trimmed Pod object.
type Pod struct {
	node.Pod
	// NodeName is empty until the pod is bound.
	NodeName string
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{members: map[string]*Member{}, pods: map[node.PodName]*Pod{}}
}

// Members returns every name that has a Node or an object, in order.
func (c *Cluster) Members() []*Member {
	c.mutex.RLock()
	members := slices.Collect(maps.Values(c.members))
	c.mutex.RUnlock()
	members = slices.DeleteFunc(members, func(m *Member) bool { return m.Object == nil && m.Node == nil })
	slices.SortFunc(members, func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// SetObject adds or replaces a node's object.
func (c *Cluster) SetObject(stored *v1alpha2.NodeResourceTopology) {
	object := consumer.Read(stored)
	c.change(stored.Name, func(m *Member) { m.Object = object })
}

// SetNode adds or replaces a Node. It keeps what decides whether a pod may go there.
func (c *Cluster) SetNode(whole *corev1.Node) {
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: whole.Name, UID: whole.UID, Labels: whole.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: whole.Spec.Unschedulable, Taints: whole.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: whole.Status.Allocatable},
	}
	c.change(whole.Name, func(m *Member) { m.Node = trimmed })
}

// SetPod adds or replaces a Pod.
func (c *Cluster) SetPod(whole *corev1.Pod) {
	pod := &Pod{Pod: node.TrimPod(whole), NodeName: whole.Spec.NodeName}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dropPod(pod.Name)
	c.pods[pod.Name] = pod
	c.changeLocked(pod.NodeName, func(m *Member) {
		i, _ := slices.BinarySearchFunc(m.Pods, pod.Name, func(p *Pod, name node.PodName) int { return p.Name.Compare(name) })
		m.Pods = slices.Concat(m.Pods[:i], []*Pod{pod}, m.Pods[i:])
	})
}

// DeletePod forgets a Pod.
func (c *Cluster) DeletePod(name node.PodName) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dropPod(name)
}

func (c *Cluster) dropPod(name node.PodName) {
	pod, isKnown := c.pods[name]
	if !isKnown {
		return
	}
	delete(c.pods, name)
	c.changeLocked(pod.NodeName, func(m *Member) {
		i := slices.Index(m.Pods, pod)
		m.Pods = slices.Concat(m.Pods[:i], m.Pods[i+1:])
	})
}

// change replaces a member with an edited copy.
func (c *Cluster) change(name string, edit func(*Member)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.changeLocked(name, edit)
}

func (c *Cluster) changeLocked(name string, edit func(*Member)) {
	if name == "" {
		return
	}
	next := *cmp.Or(c.members[name], &Member{Name: name})
	edit(&next)
	c.members[name] = &next
	if next.Object == nil && next.Node == nil && len(next.Pods) == 0 {
		delete(c.members, name)
	}
}
