// Package cluster is a cache of a cluster's NodeResourceTopology objects, Nodes and Pods, whichever exporter runs there.
// A command loads it once. The gate keeps it up to date, and reads it from many goroutines.
//
// Start with NodeInfo. lag.go says whether a node's object is current, and replay.go what the node has if it is not.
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
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// Cluster is the cache. All its methods are safe for concurrent use. Its fields are set before it is shared.
type Cluster struct {
	// HidesNodes and HidesPods tell that these may not be listed.
	HidesNodes, HidesPods bool
	// OnNodeChange is called after each change of a NodeInfo.
	OnNodeChange func(name string)
	// OnPendingChange is called after each change of a pod that had no node, or has none. Either version may be nil.
	OnPendingChange func(last, next *Pod)
	// OnReservation is called for each allowed binding in each version of an object, even one that comes too late to keep.
	OnReservation func(types.UID)

	mutex sync.RWMutex
	now   moment
	nodes map[string]*NodeInfo
	// freeIndexes has the indexes of nodes that are gone.
	freeIndexes []int
	pods        map[node.PodName]*Pod
	unbound     map[node.PodName]*Pod
	// priorities counts the bound pods that have not finished, by priority.
	priorities map[int32]int
	// podsVersion is the resourceVersion up to which every change of a Pod has been seen.
	podsVersion string
}

// New returns an empty cache.
func New() *Cluster {
	return &Cluster{
		OnNodeChange:    func(string) {},
		OnPendingChange: func(_, _ *Pod) {},
		OnReservation:   func(types.UID) {},
		priorities:      map[int32]int{},
		nodes:           map[string]*NodeInfo{},
		pods:            map[node.PodName]*Pod{},
		unbound:         map[node.PodName]*Pod{},
	}
}

// NodeInfos returns every node that has a Node or an object, in order of name.
func (c *Cluster) NodeInfos() []*NodeInfo {
	c.mutex.RLock()
	nodes := slices.Collect(maps.Values(c.nodes))
	c.mutex.RUnlock()
	nodes = slices.DeleteFunc(nodes, func(n *NodeInfo) bool { return !n.Exists() })
	slices.SortFunc(nodes, func(a, b *NodeInfo) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// Exists is false for a name that only pods mention, or nothing at all.
func (n *NodeInfo) Exists() bool { return n.Object != nil || n.Node != nil }

// NodeInfo returns an empty node for a name that the cache does not have.
func (c *Cluster) NodeInfo(name string) *NodeInfo {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.nodeInfo(name)
}

func (c *Cluster) nodeInfo(name string) *NodeInfo {
	if n := c.nodes[name]; n != nil {
		return n
	}
	return &NodeInfo{Name: name, Index: -1}
}

// Pod returns nil for a pod that the cache does not have.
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
func (c *Cluster) Unbound() []*Pod {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return slices.Collect(maps.Values(c.unbound))
}

// SetObject adds or replaces a node's object. The gate also reads objects directly, so its watch can bring a version
// that is older than the cache's. Such a version is ignored.
func (c *Cluster) SetObject(stored *v1alpha2.NodeResourceTopology) { c.setObject(stored, false) }

// setObject believes a list whatever its versions are, since they go back when etcd is restored from a backup.
func (c *Cluster) setObject(stored *v1alpha2.NodeResourceTopology, isListed bool) {
	object := nrt.Read(stored)
	reservations := stored.Annotations[nrt.ReservationsAnnotation]
	for _, binding := range nrt.DecodeReservations(reservations).Bindings {
		c.OnReservation(binding.UID)
	}
	c.change(stored.Name, func(n *NodeInfo) bool {
		isKnown := n.Object != nil && n.ObjectVersion != "" && n.ObjectVersion == stored.ResourceVersion
		if isKnown || !isListed && isOlder(stored.ResourceVersion, n.ObjectVersion) {
			return false
		}
		isGates := n.Object != nil && reservations != n.Reservations.encoded &&
			stored.Generation == n.history.generation && object.ReadAt.Equal(n.Object.ReadAt)
		n.ObjectVersion = stored.ResourceVersion
		n.Reservations = n.Reservations.next(reservations)
		if !isGates {
			n.noteWrite(object, stored.Generation, c.now)
		}
		return true
	})
}

func (n *NodeInfo) noteWrite(object *nrt.Stored, generation int64, now moment) {
	n.Object = object
	n.history.writtenAt = time.Now()
	n.history.written = now
	n.history.generation = generation
	n.history.bootID = object.BootID
	// Other exporters name no boot. Their object describes the one in which it was written.
	if object.BootID == "" && n.Node != nil {
		n.history.bootID = n.Node.Status.NodeInfo.BootID
	}
	n.forgetEnded(now)
}

// DeleteObject forgets a node's object.
func (c *Cluster) DeleteObject(name string) {
	c.change(name, func(n *NodeInfo) bool {
		hadObject := n.Object != nil
		n.Object = nil
		n.ObjectVersion = ""
		n.Reservations = Reservations{}
		n.history.objectDueAt = time.Now()
		return hadObject
	})
}

// SetNode adds or replaces a Node. It keeps what decides whether a pod may go there.
func (c *Cluster) SetNode(whole *corev1.Node) {
	system := whole.Status.NodeInfo
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: whole.Name, UID: whole.UID, Labels: whole.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: whole.Spec.Unschedulable, Taints: whole.Spec.Taints},
		Status: corev1.NodeStatus{
			Allocatable: whole.Status.Allocatable,
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: system.KubeletVersion, BootID: system.BootID},
		},
	}
	c.change(whole.Name, func(n *NodeInfo) bool {
		n.noteNode(whole)
		n.Node = trimmed
		if n.Object != nil {
			n.history.bootID = cmp.Or(n.history.bootID, system.BootID)
		}
		return true
	})
}

// DeleteNode forgets a Node.
func (c *Cluster) DeleteNode(name string) {
	c.change(name, func(n *NodeInfo) bool {
		n.Node = nil
		return true
	})
}

func (c *Cluster) change(name string, edit func(*NodeInfo) (hasChanged bool)) {
	c.mutex.Lock()
	c.now++
	hasChanged := c.edit(name, edit)
	c.mutex.Unlock()
	if hasChanged {
		c.OnNodeChange(name)
	}
}

// edit replaces a NodeInfo with an edited copy. The caller holds the lock.
func (c *Cluster) edit(name string, edit func(*NodeInfo) (hasChanged bool)) bool {
	next := *c.nodeInfo(name)
	next.ChangedAt = time.Now()
	next.derived = new(derived)
	if !edit(&next) {
		return false
	}
	if next.Index < 0 {
		next.Index = c.takeIndex()
	}
	c.nodes[name] = &next
	if !next.Exists() && len(next.Pods)+len(next.Nominees) == 0 {
		delete(c.nodes, name)
		c.freeIndexes = append(c.freeIndexes, next.Index)
	}
	return true
}

func (c *Cluster) takeIndex() int {
	if len(c.freeIndexes) == 0 {
		return len(c.nodes)
	}
	index := c.freeIndexes[0]
	c.freeIndexes = c.freeIndexes[1:]
	return index
}
