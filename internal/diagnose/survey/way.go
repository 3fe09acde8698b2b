package survey

import (
	"fmt"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// PodInTheWay is one of the fewest pods whose end would make room.
type PodInTheWay struct {
	node.PodName
	Priority      int32 `json:"priority"`
	IsTerminating bool  `json:"terminating,omitempty"`
}

func (p PodInTheWay) String() string {
	if p.IsTerminating {
		return fmt.Sprintf("%s (priority %d, terminating)", p.PodName, p.Priority)
	}
	return fmt.Sprintf("%s (priority %d)", p.PodName, p.Priority)
}

// Preemption is a node, and the pods of a lower priority whose end makes room there.
type Preemption struct {
	Node    string        `json:"node"`
	Victims []PodInTheWay `json:"victims"`
	// HasBegun tells that a gate has chosen these. Otherwise they are those that it would choose now.
	HasBegun bool `json:"hasBegun"`
}

func (q question) preemption() *Preemption {
	if begun := q.own.Preemption; begun != "" {
		victims := slices.DeleteFunc(slices.Clone(q.cluster.NodeInfo(begun.Node()).Pods), func(pod *cluster.Pod) bool {
			return !begun.HasVictim(pod.Metadata.UID)
		})
		return &Preemption{begun.Node(), inTheWay(victims), true}
	}
	if q.pod.UID == "" || q.boundTo != "" || !q.own.MayPreempt || q.own.Priority <= q.cluster.LowestPriority() {
		return nil
	}
	// The gate prefers the node that the scheduler has chosen to others that are as good.
	var nodes []placement.Node
	for _, info := range slices.Concat([]*cluster.NodeInfo{q.cluster.NodeInfo(placement.RefusedNode(q.own.FailureMessage))}, q.nodes) {
		nodes = append(nodes, q.node(info))
	}
	if best := q.preemptor.BestCandidate(nodes); best != nil && len(best.Victims) > 0 {
		return &Preemption{Node: best.Node, Victims: inTheWay(best.Victims)}
	}
	return nil
}

// podsInTheWay returns the victims that a preemption would choose on a node. For a pod that cannot preempt there, it
// returns those that a person could end. It is empty if there are none, or if the object does not say who holds what.
func (q question) podsInTheWay(info *cluster.NodeInfo) []PodInTheWay {
	n := q.node(info)
	candidate := q.preemptor.Victims(n)
	if candidate == nil {
		candidate = q.preemptor.PodsInTheWay(n)
	}
	switch {
	case candidate == nil:
		return nil
	case len(candidate.Victims) == 0:
		return inTheWay(n.Terminating())
	}
	return inTheWay(candidate.Victims)
}

func inTheWay(pods []*cluster.Pod) []PodInTheWay {
	named := []PodInTheWay{}
	for _, pod := range pods {
		named = append(named, PodInTheWay{pod.Name, pod.Priority, pod.IsTerminating})
	}
	slices.SortFunc(named, func(a, b PodInTheWay) int { return a.Compare(b.PodName) })
	return named
}
