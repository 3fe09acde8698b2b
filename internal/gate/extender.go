package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

var errNotCacheCapable = errors.New("the request has no pod or no node names: set nodeCacheCapable to true for this extender")

// Extender returns the routes for kube-scheduler. They can bind any pod to any node, so serve them on loopback only.
func (g *Gate) Extender() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /filter", serveJSON(g, g.filter))
	mux.Handle("POST /prioritize", serveJSON(g, g.prioritize))
	mux.Handle("POST /preempt", serveJSON(g, g.preempt))
	mux.Handle("POST /bind", serveJSON(g, g.bind))
	return mux
}

func (g *Gate) filter(ctx context.Context, args *extenderv1.ExtenderArgs) (extenderv1.ExtenderFilterResult, error) {
	if args.Pod == nil || args.NodeNames == nil {
		return extenderv1.ExtenderFilterResult{}, errNotCacheCapable
	}
	pod := cluster.TrimPod(args.Pod)
	names := *args.NodeNames
	if !pod.MayHold() {
		g.metrics.count(filterVerb, placement.HoldsNothing, len(names))
		return extenderv1.ExtenderFilterResult{NodeNames: &names}, nil
	}
	if !g.awaitCache(ctx) {
		g.metrics.count(filterVerb, placement.Unconfirmed, len(names))
		// After an error the scheduler soon tries again.
		return extenderv1.ExtenderFilterResult{Error: placement.Signature + errNotCurrent.Error()}, nil
	}
	g.backlog.pause(ctx)
	began := time.Now()
	decisions := g.decideAll(ctx, pod, names, nodesToFind(pod, len(names)))
	result := extenderv1.ExtenderFilterResult{
		NodeNames: &[]string{}, FailedNodes: extenderv1.FailedNodesMap{}, FailedAndUnresolvableNodes: extenderv1.FailedNodesMap{},
	}
	passed := &scoredNodes{pod.Metadata.UID, extenderv1.HostPriorityList{}}
	counts := map[placement.Cause]int{}
	for _, d := range decisions {
		switch {
		case d.Passes():
			*result.NodeNames = append(*result.NodeNames, d.node)
			passed.scores = append(passed.scores, extenderv1.HostPriority{Host: d.node, Score: d.Score})
		// The scheduler waits for the victims on a nominated node only if it takes that node for one that it could mend.
		case d.node == pod.NominatedNode:
			result.FailedNodes[d.node] = placement.Signature + d.Summary()
		// On any other its own search for victims would end in an error, since the node's totals suffice.
		default:
			result.FailedAndUnresolvableNodes[d.node] = placement.Signature + d.Summary()
		}
		counts[d.Cause]++
	}
	g.lastPassed.Store(passed)
	for cause, count := range counts {
		g.metrics.count(filterVerb, cause, count)
	}
	if len(*result.NodeNames) == 0 {
		g.waiting.addFiltered(pod, g.filterResultOf(decisions, began))
	} else {
		g.waiting.noteRoom(pod)
	}
	return result, nil
}

// enoughNodes is how many nodes with room the filter looks for. kube-scheduler likewise scores only some nodes of a
// large cluster, but it cannot cut the list itself, since it would do so before it asks the gate.
const enoughNodes = 100

// nodesToFind is all of them for a pod that prefers some nodes, since the scheduler must see those to score them.
func nodesToFind(pod *cluster.Pod, all int) int {
	if pod.HasPreferences() {
		return all
	}
	return enoughNodes
}

// nodeDecision is the filter's decision on one node.
type nodeDecision struct {
	placement.Decision
	node string
}

// decideAll goes through the nodes from a random one on, and stops once it has enough on which the pod is aligned.
func (g *Gate) decideAll(ctx context.Context, pod *cluster.Pod, names []string, enough int) (decisions []nodeDecision) {
	first := rand.IntN(max(1, len(names)))
	for found := 0; found < enough && len(decisions) < len(names); {
		// The batches grow, so that a search of thousands of full nodes takes only a few.
		done := len(decisions)
		decisions = append(decisions, make([]nodeDecision, min(len(names)-done, max(enough-found, done)))...)
		batch := decisions[done:]
		// An ended context would leave decisions out.
		workqueue.ParallelizeUntil(context.WithoutCancel(ctx), runtime.GOMAXPROCS(0), len(batch), func(i int) {
			name := names[(first+done+i)%len(names)]
			batch[i] = nodeDecision{g.node(name).Filter(pod), name}
		}, workqueue.WithChunkSize(nodesAtOnce))
		for _, d := range batch {
			if d.IsAligned() {
				found++
			}
		}
	}
	return decisions
}

// nodesAtOnce is how many nodes one goroutine judges before it takes the next.
const nodesAtOnce = 50

// scoredNodes has the nodes that a call of the filter let a pod go to. The scheduler asks for their scores next.
type scoredNodes struct {
	uid    types.UID
	scores extenderv1.HostPriorityList
}

func (s *scoredNodes) answers(pod *cluster.Pod, names []string) bool {
	isOf := func(score extenderv1.HostPriority, name string) bool { return score.Host == name }
	return s != nil && s.uid != "" && s.uid == pod.Metadata.UID && slices.EqualFunc(s.scores, names, isOf)
}

func (g *Gate) prioritize(ctx context.Context, args *extenderv1.ExtenderArgs) (extenderv1.HostPriorityList, error) {
	if args.Pod == nil || args.NodeNames == nil {
		return nil, errNotCacheCapable
	}
	scores := extenderv1.HostPriorityList{}
	pod := cluster.TrimPod(args.Pod)
	isCurrent := g.Ready() == nil
	if !pod.MayHold() || !isCurrent {
		return scores, nil
	}
	names := *args.NodeNames
	if passed := g.lastPassed.Swap(nil); passed.answers(pod, names) {
		return passed.scores, nil
	}
	for _, d := range g.decideAll(ctx, pod, names, len(names)) {
		scores = append(scores, extenderv1.HostPriority{Host: d.node, Score: d.Score})
	}
	return scores, nil
}

func (g *Gate) bind(ctx context.Context, args *extenderv1.ExtenderBindingArgs) (extenderv1.ExtenderBindingResult, error) {
	b := binding{name: node.PodName{Namespace: args.PodNamespace, Name: args.PodName}, uid: args.PodUID, node: args.Node}
	if err := b.validate(); err != nil {
		return extenderv1.ExtenderBindingResult{}, err
	}
	g.backlog.begin()
	defer g.backlog.end()
	a, err := g.judgeBinding(ctx, b)
	g.record(bindVerb, b, a.cause)
	switch {
	case err != nil:
		return extenderv1.ExtenderBindingResult{Error: placement.Signature + err.Error()}, nil
	case !a.cause.Passes():
		return extenderv1.ExtenderBindingResult{Error: a.message}, nil
	}
	// The scheduler's patience may end first, but only the answer tells whether the pod is bound.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), placement.ReservationLife/2)
	defer cancel()
	err = g.api.Bind(ctx, b.name, b.uid, b.node)
	if err == nil {
		return extenderv1.ExtenderBindingResult{}, nil
	}
	// After any other error the binding may have been stored all the same.
	status, isAnswer := errors.AsType[*apierrors.StatusError](err)
	if isAnswer && status.Status().Code < http.StatusInternalServerError && !apierrors.IsConflict(err) && a.pod != nil {
		g.unreserve(ctx, a.pod, b.node)
	}
	return extenderv1.ExtenderBindingResult{Error: err.Error()}, nil
}

// unreserve frees the node at once after a binding that has surely failed. If it cannot, the reservation runs out.
func (g *Gate) unreserve(ctx context.Context, pod *cluster.Pod, nodeName string) {
	n := g.node(nodeName)
	if !n.HasReserved(pod) {
		return
	}
	rest := n.Reservations.Stored()
	rest.Bindings = slices.DeleteFunc(rest.Bindings, func(r nrt.Reservation) bool { return r.UID == pod.Metadata.UID })
	if object, err := g.api.Reserve(ctx, nodeName, n.ObjectVersion, rest); err == nil {
		g.cache.SetObject(object)
	}
}
