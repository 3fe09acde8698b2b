package kube

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// View is what the API server holds about one node. Nothing in it grows with the cluster.
type View struct {
	Pods *Mirror[node.Pod]
	// Node and Topology have at most one item. The object's metadata is enough to tell who has changed what.
	Node     *Mirror[Node]
	Topology *Mirror[metav1.ObjectMeta]
}

// ViewState is a View at one moment.
type ViewState struct {
	Pods     State[node.Pod]
	Node     State[Node]
	Topology State[metav1.ObjectMeta]
}

// NoView stands in for a View where there is no API server.
func NoView() ViewState {
	return ViewState{State[node.Pod]{Status: Absent}, State[Node]{Status: Absent}, State[metav1.ObjectMeta]{Status: Absent}}
}

// State returns what is known now.
func (v *View) State() ViewState {
	return ViewState{v.Pods.State(), v.Node.State(), v.Topology.State()}
}

// IsStarting tells whether some mirror has had neither a reply nor an error yet.
func (c ViewState) IsStarting() bool {
	return c.Pods.Status == Starting || c.Node.Status == Starting || c.Topology.Status == Starting
}

// IsStale tells whether a watch that the role allows is down.
func (c ViewState) IsStale() bool {
	return c.Pods.IsStale() || c.Node.IsStale() || c.Topology.IsStale()
}

// Node is a trimmed Node object.
type Node struct {
	UID types.UID
	// Allocatable is kept because a change to it is the only sign that a device plugin was killed.
	Allocatable    []node.Request
	Address        string
	KubeletPort    int
	KubeletVersion node.KubeletVersion
	BootID         string
}

// View returns mirrors for a node. They are not running yet.
func (c *Client) View(nodeName string) *View {
	named := fields.OneTermEqualSelector("metadata.name", nodeName).String()
	view := &View{
		Pods: newMirror(c, Pods, fields.OneTermEqualSelector("spec.nodeName", nodeName).String(), node.TrimPod,
			func(a, b node.Pod) int { return a.Name.Compare(b.Name) }),
		Node: newMirror(c, Nodes, named, trimNode, sole),
		Topology: newMirror(c, Topologies, named,
			func(object *metav1.PartialObjectMetadata) metav1.ObjectMeta { return object.ObjectMeta }, sole),
	}
	view.Pods.equal = func(a, b node.Pod) bool {
		a.Metadata.ResourceVersion = b.Metadata.ResourceVersion
		return reflect.DeepEqual(a, b)
	}
	// Nothing is published while the Node's mirror fails. So only that mirror retries, which spares a server that is down
	// or overloaded.
	nodeFails := func() bool { return view.Node.State().Status == Failing }
	view.Pods.heldBack, view.Topology.heldBack = nodeFails, nodeFails
	return view
}

// sole is the order of a collection that has at most one item.
func sole[V any](_, _ V) int { return 0 }

func trimNode(object *corev1.Node) Node {
	trimmed := Node{
		UID:            object.UID,
		Allocatable:    node.RequestsOf(object.Status.Allocatable),
		KubeletPort:    int(object.Status.DaemonEndpoints.KubeletEndpoint.Port),
		KubeletVersion: node.ParseKubeletVersion(object.Status.NodeInfo.KubeletVersion),
		BootID:         object.Status.NodeInfo.BootID,
	}
	for _, address := range object.Status.Addresses {
		trimmed.Address = address.Address
		if address.Type == corev1.NodeInternalIP {
			break
		}
	}
	return trimmed
}
