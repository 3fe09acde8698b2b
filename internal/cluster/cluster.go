// Package cluster is a trimmed copy of a cluster's NodeResourceTopology objects, Nodes and Pods, whichever exporter
// runs there. A command loads it once. A server keeps it up to date, and asks it from many goroutines.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Cluster is the copy. All its methods are safe for concurrent use. Its fields are set before it is shared.
type Cluster struct {
	// HidesNodes and HidesPods tell that these may not be listed.
	HidesNodes, HidesPods bool
	// OnChange is called after each change of a member.
	OnChange func(name string)
	// OnDequeue is called after a pod that had no node got one, or was deleted.
	OnDequeue func(*Pod)

	mutex   sync.RWMutex
	members map[string]*Member
	pods    map[node.PodName]*Pod
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{
		OnChange:  func(string) {},
		OnDequeue: func(*Pod) {},
		members:   map[string]*Member{},
		pods:      map[node.PodName]*Pod{},
	}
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

// Member returns an empty member for a name that the cluster does not have.
func (c *Cluster) Member(name string) *Member {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	if m := c.members[name]; m != nil {
		return m
	}
	return &Member{Name: name}
}

// Pod returns nil for a pod that the cluster does not have.
func (c *Cluster) Pod(name node.PodName) *Pod {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.pods[name]
}

// PodsOf returns the pods that run a program, in order of name.
func (c *Cluster) PodsOf(program Program) (pods []*Pod) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	for _, pod := range c.pods {
		if pod.Program == program {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return a.Name.Compare(b.Name) })
	return pods
}

// Unbound returns the pods that have no node.
func (c *Cluster) Unbound() (pods []*Pod) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	for _, pod := range c.pods {
		if pod.NodeName == "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// SetObject adds or replaces a node's object.
func (c *Cluster) SetObject(stored *v1alpha2.NodeResourceTopology) {
	object := consumer.Read(stored)
	c.change(stored.Name, func(m *Member) {
		// A new list shows every object again, which is no sign of life.
		if m.Object == nil || m.ObjectVersion != stored.ResourceVersion {
			m.history.writtenAt = time.Now()
		}
		if m.Object == nil || !m.Object.KubeletIsRestarting {
			m.history.restartSeenAt = time.Now()
		}
		m.Object = object
		m.ObjectVersion = stored.ResourceVersion
	})
}

// DeleteObject forgets a node's object.
func (c *Cluster) DeleteObject(name string) {
	c.change(name, func(m *Member) {
		m.Object = nil
		m.ObjectVersion = ""
		m.history.objectDueAt = time.Now()
	})
}

// SetNode adds or replaces a Node. It keeps what decides whether a pod may go there.
func (c *Cluster) SetNode(whole *corev1.Node) {
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: whole.Name, UID: whole.UID, Labels: whole.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: whole.Spec.Unschedulable, Taints: whole.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: whole.Status.Allocatable, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: whole.Status.NodeInfo.KubeletVersion}},
	}
	c.change(whole.Name, func(m *Member) {
		m.Node = trimmed
		m.history.noteJoin(whole)
	})
}

// DeleteNode forgets a Node.
func (c *Cluster) DeleteNode(name string) {
	c.change(name, func(m *Member) { m.Node = nil })
}

// SetPod adds or replaces a Pod.
func (c *Cluster) SetPod(whole *corev1.Pod) {
	pod := TrimPod(whole)
	c.replacePod(pod.Name, pod)
}

// DeletePod forgets a Pod.
func (c *Cluster) DeletePod(name node.PodName) {
	c.replacePod(name, nil)
}

// replacePod deletes a pod if next is nil.
func (c *Cluster) replacePod(name node.PodName, next *Pod) {
	c.mutex.Lock()
	last := c.pods[name]
	delete(c.pods, name)
	if next != nil {
		next.succeed(last)
		c.pods[name] = next
	}
	touched := slices.Compact([]string{last.place(), next.place()})
	touched = slices.DeleteFunc(touched, func(name string) bool { return name == "" })
	for _, member := range touched {
		c.edit(member, func(m *Member) { m.replacePod(last, next) })
	}
	c.mutex.Unlock()

	for _, member := range touched {
		c.OnChange(member)
	}
	if last != nil && last.NodeName == "" && (!last.isSame(next) || next.NodeName != "") {
		c.OnDequeue(last)
	}
}

func (c *Cluster) change(name string, edit func(*Member)) {
	c.mutex.Lock()
	c.edit(name, edit)
	c.mutex.Unlock()
	c.OnChange(name)
}

// edit replaces a member with an edited copy. The caller holds the lock.
func (c *Cluster) edit(name string, edit func(*Member)) {
	next := cmp.Or(c.members[name], &Member{Name: name}).clone()
	edit(next)
	c.members[name] = next
	if next.Object == nil && next.Node == nil && len(next.Pods)+len(next.Nominees) == 0 {
		delete(c.members, name)
	}
}
