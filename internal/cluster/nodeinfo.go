package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// NodeInfo is all that the cache has under one node's name. It is never modified: a change makes a new NodeInfo.
type NodeInfo struct {
	Name string
	// Index is a small number that no other node has at the same time. It lets a set of nodes be a set of bits.
	Index int
	// Object and Node are nil if there is none.
	Object        *nrt.Stored
	ObjectVersion string
	Node          *corev1.Node
	// Pods has those that are bound to the node, in order of name.
	Pods []*Pod
	// PodsVersion is the resourceVersion of the last change among them.
	PodsVersion string
	// Nominees has the waiting pods for which room is kept on the node.
	Nominees     []*Pod
	Reservations Reservations
	// ChangedAt is when the cache made this version.
	ChangedAt time.Time

	history history
	derived *derived
}

// derived is what is worked out when it is first asked for.
type derived struct {
	once     sync.Once
	kubelet  *admission.Node
	lag      Lag
	replay   sync.Once
	possible Kubelets
}

// moment counts the cache's events from 1, so that their order is known without a clock.
type moment uint64

// history is what this process has seen happen on a node.
type history struct {
	// objectDueAt is when the node joined, rebooted or lost its object.
	objectDueAt time.Time
	// joinedAt and heartbeatAt are by the node's own clock.
	joinedAt, heartbeatAt time.Time

	// These describe the exporter's last write. A gate's reservation does not count as one.
	writtenAt  time.Time
	written    moment
	generation int64
	bootID     string

	// listed is when the last list of Pods began, and completeSince is from when on every event has been seen.
	listed, completeSince moment
	// ended has the last live version of each pod that has ended since the exporter's last write, or that it still lists.
	ended []*Pod
}

// maxEnded bounds history.ended on a node whose exporter is gone for good.
const maxEnded = 64

// replacePod takes one version of a pod out of a new NodeInfo, and puts the next in if it belongs here. Either may be nil.
func (n *NodeInfo) replacePod(last, next *Pod, now moment) {
	n.Pods = without(n.Pods, last)
	n.Nominees = without(n.Nominees, last)
	// A static pod runs on when its mirror is deleted.
	if last != nil && last.NodeName == n.Name && last.MayHold() && !last.IsStatic && (!last.Is(next) || next.Finished()) {
		n.noteEnd(last, next, now)
	}
	switch {
	case next.nodeOrNomination() != n.Name:
	case next.NodeName != "":
		n.Pods = with(n.Pods, next)
		n.PodsVersion = laterVersion(n.PodsVersion, next.Metadata.ResourceVersion)
	case !next.IsTerminating:
		n.Nominees = with(n.Nominees, next)
	}
}

func (n *NodeInfo) noteEnd(last, next *Pod, now moment) {
	if n.Object == nil {
		return
	}
	ended := *last
	ended.seen.ended = now
	if !last.Is(next) {
		// A pod that is deleted by force runs until that moment.
		ended.seen.terminating = cmp.Or(ended.seen.terminating, now)
	}
	n.history.ended = append(slices.Clip(n.history.ended), &ended)
	if len(n.history.ended) > maxEnded {
		n.forgetEnded(now)
	}
}

// forgetEnded keeps only the ended pods that the object lists. Without the others, the zones of the pods that are
// already bound can no longer be worked out exactly.
func (n *NodeInfo) forgetEnded(now moment) {
	n.history.completeSince = now
	n.history.ended = slices.DeleteFunc(slices.Clone(n.history.ended), func(pod *Pod) bool { return !n.Object.Lists(&pod.Pod) })
}

func with(pods []*Pod, pod *Pod) []*Pod {
	i, _ := slices.BinarySearchFunc(pods, pod, func(a, b *Pod) int { return a.Name.Compare(b.Name) })
	return slices.Concat(pods[:i], []*Pod{pod}, pods[i:])
}

func without(pods []*Pod, pod *Pod) []*Pod {
	if i := slices.Index(pods, pod); i >= 0 {
		return slices.Concat(pods[:i], pods[i+1:])
	}
	return pods
}

// Kubelet returns the node as its object and its Node show it. PossibleKubelets adds what has happened since.
func (n *NodeInfo) Kubelet() *admission.Node {
	return n.derive().kubelet
}

// Copy returns a NodeInfo that keeps what it works out to itself. That is most of a node's memory, so it suits a caller
// who looks at each node once and then runs on.
func (n *NodeInfo) Copy() *NodeInfo {
	copied := *n
	copied.derived = new(derived)
	return &copied
}

func (n *NodeInfo) derive() *derived {
	// A NodeInfo that no cache has made keeps nothing.
	d := n.derived
	if d == nil {
		d = new(derived)
	}
	d.once.Do(func() {
		pods := plain(n.Pods)
		d.kubelet = admission.New(n.inventory(n.Object, pods))
		d.lag = n.lagOf(d.kubelet, pods)
	})
	return d
}

func (n *NodeInfo) inventory(object *nrt.Stored, pods []*node.Pod) *node.Inventory {
	if n.Node == nil {
		return object.Inventory(nil, pods)
	}
	inventory := object.Inventory(node.RequestsOf(n.Node.Status.Allocatable), pods)
	inventory.Version = cmp.Or(node.ParseKubeletVersion(n.Node.Status.NodeInfo.KubeletVersion), inventory.Version)
	return inventory
}

func plain(pods []*Pod) []*node.Pod {
	trimmed := make([]*node.Pod, len(pods))
	for i, pod := range pods {
		trimmed[i] = &pod.Pod
	}
	return trimmed
}
