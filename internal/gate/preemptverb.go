package gate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

type victimsByNode = map[string]*extenderv1.MetaVictims

// preempt answers a scheduler that has found victims on nodes which are full as a whole. It chose them with no regard
// to zones, so the answer has those that make room in one. An empty answer makes the scheduler evict nobody.
func (g *Gate) preempt(ctx context.Context, args *extenderv1.ExtenderPreemptionArgs) (extenderv1.ExtenderPreemptionResult, error) {
	if args.Pod == nil || len(args.NodeNameToVictims) > 0 {
		return extenderv1.ExtenderPreemptionResult{}, errNotCacheCapable
	}
	for _, victims := range args.NodeNameToMetaVictims {
		if victims == nil || slices.Contains(victims.Pods, nil) {
			return extenderv1.ExtenderPreemptionResult{}, errors.New("a node's victims are null")
		}
	}
	pod := cluster.TrimPod(args.Pod)
	if !pod.MayHold() {
		return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: args.NodeNameToMetaVictims}, nil
	}
	kept := victimsByNode{}
	if g.awaitCache(ctx) {
		kept = g.revise(ctx, pod, args.NodeNameToMetaVictims)
	}
	g.metrics.count(preemptVerb, placement.Fits, len(kept))
	g.metrics.count(preemptVerb, placement.NoZone, len(args.NodeNameToMetaVictims)-len(kept))
	return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: kept}, nil
}

func (g *Gate) revise(ctx context.Context, pod *cluster.Pod, asked victimsByNode) victimsByNode {
	began := time.Now()
	var nodes []placement.Node
	proposed := map[string][]*cluster.Pod{}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		n := g.node(name)
		nodes = append(nodes, n)
		proposed[name] = slices.DeleteFunc(slices.Clone(n.Pods), func(other *cluster.Pod) bool {
			return !slices.ContainsFunc(asked[name].Pods, func(victim *extenderv1.MetaPod) bool {
				return victim.UID == string(other.Metadata.UID)
			})
		})
	}
	filtered, isPreempting := g.waiting.addProposed(pod, nodes, began)
	// The scheduler may hear of the end of the pod's last victims before the gate does.
	if isPreempting || pod.Preemption != "" || pod.NominatedNode != "" && g.node(pod.NominatedNode).IsWorthHolding(placement.NoZone, pod) {
		return victimsByNode{}
	}
	if g.Preempts {
		if victims, isDecided := g.replaceVictims(ctx, pod, filtered, nodes, proposed); isDecided {
			return victims
		}
	}
	// Where the gate does not choose, it drops the nodes whose victims would end in vain.
	kept := victimsByNode{}
	for _, n := range nodes {
		choosesHere := g.Preempts && n.Lag().HasObject() && n.Object.NamesPods()
		if !choosesHere && len(asked[n.Name].Pods) > 0 && n.FitsAfter(proposed[n.Name], pod) {
			kept[n.Name] = asked[n.Name]
		}
	}
	return kept
}

// replaceVictims returns the best node with its victims, or no node if the pod is better served without the scheduler.
// filtered has the nodes that the filter has just refused, on which only the gate can preempt.
func (g *Gate) replaceVictims(
	ctx context.Context, pod *cluster.Pod, filtered nodeSet, nodes []placement.Node, proposed map[string][]*cluster.Pod,
) (victims victimsByNode, isDecided bool) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	budgets, err := g.api.Budgets(ctx)
	if err != nil {
		g.log.Warn("cannot choose victims", "pod", pod.Name, "err", err)
		return victimsByNode{}, true
	}
	preemptor := placement.Preemptor{Constraints: g.constraintsOf(pod), Budgets: budgets}
	others := g.nodes(filtered.has)
	room := preemptor.FindRoom(others)
	best := preemptor.Revise(nodes, proposed)
	own := preemptor.BestCandidate(others)
	switch {
	case room.Node != "" || room.IsInDoubt() || own != nil && (best == nil || own.Compare(best) <= 0):
		return victimsByNode{}, true
	case best == nil:
		return nil, false
	}
	evicted := best.Victims
	if len(evicted) == 0 {
		// The scheduler nominates no node without a victim. It does no harm to name one that is ending anyway.
		evicted = slices.DeleteFunc(g.node(best.Node).Terminating(), func(other *cluster.Pod) bool {
			return other.Priority >= pod.Priority
		})
	}
	if len(evicted) == 0 || !g.waiting.beginPreemption(pod, cluster.NewPreemption(best.Node, best.Victims)) {
		return victimsByNode{}, true
	}
	g.metrics.preemptions.WithLabelValues(byScheduler).Inc()
	answer := &extenderv1.MetaVictims{NumPDBViolations: int64(best.Violations)}
	for _, victim := range evicted {
		answer.Pods = append(answer.Pods, &extenderv1.MetaPod{UID: string(victim.Metadata.UID)})
	}
	return victimsByNode{best.Node: answer}, true
}
