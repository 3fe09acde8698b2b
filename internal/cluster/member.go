package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Member is all that the cluster has under one node's name. It is never modified: a change makes a new Member.
type Member struct {
	Name string
	// Object and Node are nil if there is none.
	Object        *consumer.Stored
	ObjectVersion string
	Node          *corev1.Node
	// Pods has those that are bound to the node, in order of name.
	Pods []*Pod
	// Nominees has the pods that a scheduler is making room for on the node.
	Nominees []*Pod

	history history
	// The rest is worked out when it is first asked for.
	derive  sync.Once
	kubelet *admission.Node
	backlog Backlog
}

func (m *Member) clone() *Member {
	return &Member{Name: m.Name, Object: m.Object, ObjectVersion: m.ObjectVersion, Node: m.Node, Pods: m.Pods, Nominees: m.Nominees, history: m.history}
}

// replacePod takes one version of a pod out of a clone, and puts the next in if it belongs here. Either may be nil.
func (m *Member) replacePod(last, next *Pod) {
	m.Pods = without(m.Pods, last)
	m.Nominees = without(m.Nominees, last)
	if last != nil && last.NodeName == m.Name && last.MayHold() && (!last.isSame(next) || next.Finished()) {
		m.history.endedAt = time.Now()
	}
	switch {
	case next.place() != m.Name:
	case next.NodeName != "":
		m.Pods = with(m.Pods, next)
	default:
		m.Nominees = with(m.Nominees, next)
	}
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

// HasOwnObject is false without an object, and for one that belongs to an earlier Node of this name.
func (m *Member) HasOwnObject() bool {
	return m.Object != nil && (m.Node == nil || m.Object.Owner == "" || m.Object.Owner == m.Node.UID)
}

// Kubelet returns the node as far as the API shows it.
func (m *Member) Kubelet() *admission.Node {
	m.derive.Do(m.workOut)
	return m.kubelet
}

// Backlog returns what the object has yet to show.
func (m *Member) Backlog() Backlog {
	m.derive.Do(m.workOut)
	return m.backlog
}

func (m *Member) workOut() {
	var allocatable []node.Request
	var version node.KubeletVersion
	if m.Node != nil {
		allocatable = node.RequestsOf(m.Node.Status.Allocatable)
		version = node.ParseKubeletVersion(m.Node.Status.NodeInfo.KubeletVersion)
	}
	pods := make([]*node.Pod, len(m.Pods))
	for i, pod := range m.Pods {
		pods[i] = &pod.Pod
	}
	inventory := m.Object.Inventory(allocatable, pods)
	inventory.Version = cmp.Or(version, inventory.Version)
	m.kubelet = admission.New(inventory)
	m.backlog = m.backlogOf(pods)
}
