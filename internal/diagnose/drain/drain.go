// Package drain tells where a node's pinned pods would go if the node were drained. It only reads.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Outcome is what would become of one pod.
type Outcome string

// The outcomes. Scripts rely on these names.
const (
	Moves Outcome = "moves"
	// MayMove is for a pod that has a node, but not a sure one.
	MayMove Outcome = "mayMove"
	Waits   Outcome = "waits"
)

// Result is the answer for one node. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	Node string `json:"node"`
	// CanDrain is true only if every pinned pod is sure to find room.
	CanDrain bool  `json:"canDrain"`
	Pods     []Pod `json:"pods"`
	// Notes has what the answer leaves out.
	Notes []string `json:"notes"`
}

// Pod is one pinned pod of the node.
type Pod struct {
	node.PodName
	Outcome Outcome `json:"outcome"`
	// To is a node that has room for it beside the other pods. The scheduler may choose another.
	To     string `json:"to,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// moving is a pod as its replacement would be created.
type moving struct {
	*cluster.Pod
	constraints *placement.Constraints
	// doubt is why no node can be sure for it, or "".
	doubt    string
	hasOwner bool
}

// Check reads the cluster, and places the node's pinned pods on the other nodes.
func Check(ctx context.Context, client *cluster.Client, name string) (Result, error) {
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return Result{}, err
	}
	if len(source.Missing) > 0 {
		return Result{}, errors.New("the answer needs the permission to list " + source.Missing[0])
	}
	drained := source.NodeInfo(name)
	if drained.Node == nil {
		return Result{}, fmt.Errorf("there is no Node named %q", name)
	}
	others := slices.DeleteFunc(source.NodeInfos(), func(n *cluster.NodeInfo) bool { return n.Name == name })
	pods, err := podsToMove(ctx, client, drained, others)
	if err != nil {
		return Result{}, err
	}
	nodes := make([]placement.Node, len(others))
	for i, n := range others {
		nodes[i] = placement.Node{NodeView: source.View(n.Name), Now: time.Now(), Patience: placement.DefaultPatience}
	}
	return place(name, pods, nodes), nil
}

// podsToMove reads each pod whole, since the cache does not keep a bound pod's rules about its node.
func podsToMove(ctx context.Context, client *cluster.Client, drained *cluster.NodeInfo, others []*cluster.NodeInfo) ([]moving, error) {
	var pods []moving
	for _, bound := range drained.Pods {
		isPinned := bound.MayHold() && (drained.Object == nil || drained.Kubelet().Aligns(&bound.Pod))
		if !isPinned || bound.IsOfDaemonSet || bound.IsStatic || bound.IsTerminating {
			continue
		}
		whole, err := client.Pod(ctx, bound.Name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		whole.Spec.NodeName = ""
		whole.Status = corev1.PodStatus{}
		pod := moving{Pod: cluster.TrimPod(whole), hasOwner: metav1.GetControllerOfNoCopy(whole) != nil}
		volumes, err := client.VolumeAffinities(ctx, pod.Pod)
		switch {
		case err != nil:
			pod.doubt = "its volumes are not checked: " + err.Error()
		case placement.HasUncheckedRules(pod.Pod):
			pod.doubt = "its host ports, resource claims and spread constraints are not checked"
		}
		pod.constraints = placement.NewConstraints(pod.Pod, volumes, others)
		pods = append(pods, pod)
	}
	return pods, nil
}

func place(name string, pods []moving, nodes []placement.Node) Result {
	// A drain evicts in no fixed order. Small pods that come first can split up the zone that a large one needs.
	smallestFirst := func(a, b moving) int {
		size := func(pod moving) int64 { return node.AmountOf(pod.Requests(), corev1.ResourceCPU) }
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(size(a), size(b)))
	}
	atWorst := roomsOf(slices.SortedStableFunc(slices.Values(pods), smallestFirst), nodes)
	slices.SortFunc(pods, func(a, b moving) int { return cluster.ByPriority(a.Pod, b.Pod) })
	rooms := roomsOf(pods, nodes)

	result := Result{Node: name, CanDrain: true, Pods: []Pod{}, Notes: []string{}}
	var unowned []node.PodName
	for _, pod := range pods {
		answer := outcomeOf(pod, rooms[pod.Name], atWorst[pod.Name], nodes)
		result.Pods = append(result.Pods, answer)
		result.CanDrain = result.CanDrain && answer.Outcome == Moves
		if !pod.hasOwner {
			unowned = append(unowned, pod.Name)
		}
	}
	if len(unowned) > 0 {
		result.Notes = append(result.Notes, "No controller would create "+units.Abridge(unowned)+" again.")
	}
	if len(pods) > 0 {
		result.Notes = append(result.Notes, "Pods that hold no zone, disruption budgets and preemption are not taken into account.")
	}
	return result
}

func roomsOf(pods []moving, nodes []placement.Node) map[node.PodName]placement.Room {
	constraints := make([]*placement.Constraints, len(pods))
	for i, pod := range pods {
		constraints[i] = pod.constraints
	}
	rooms := map[node.PodName]placement.Room{}
	for i, room := range placement.PlaceInTurn(constraints, nodes) {
		rooms[pods[i].Name] = room
	}
	return rooms
}

func outcomeOf(pod moving, room, atWorst placement.Room, nodes []placement.Node) Pod {
	answer := Pod{PodName: pod.Name, Outcome: MayMove, To: room.Node}
	isBehind := func(n placement.Node) bool { return n.Name == room.Node && !n.Lag().IsCurrent() }
	switch {
	case room.Node == "" && pod.constraints.FindRoom(nodes).Node != "":
		answer.Outcome = Waits
		answer.Detail = "the node's other pods would take its room"
	case room.Node == "":
		answer.Outcome = Waits
		answer.Detail = "no other node has room for it"
	case slices.ContainsFunc(nodes, isBehind):
		answer.Detail = "that node's object is missing or not current"
	case room.Cause != placement.Fits:
		answer.Detail = "that node's kubelet may or may not admit it"
	case atWorst.Node == "":
		answer.Detail = "it would wait if smaller pods were placed first; evict it before them"
	case pod.doubt != "":
		answer.Detail = pod.doubt
	default:
		answer.Outcome = Moves
	}
	return answer
}
