package gate

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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
	result := extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames}
	pod := cluster.TrimPod(args.Pod)
	if !pod.MayHold() {
		g.metrics.count(filterVerb, HoldsNothing, len(*args.NodeNames))
		return result, nil
	}
	if current := g.outage.Load(); current != nil && !g.awaitCluster(ctx) {
		g.metrics.count(filterVerb, CutOff, len(*args.NodeNames))
		// After an error the scheduler soon tries again.
		if time.Since(current.since) < g.Patience {
			return extenderv1.ExtenderFilterResult{Error: signature + errNotCurrent.Error()}, nil
		}
		return result, nil
	}
	passed := make([]string, 0, len(*args.NodeNames))
	result.FailedNodes = extenderv1.FailedNodesMap{}
	counts := map[Verdict]int{}
	decisions := g.decideAll(ctx, pod, *args.NodeNames)
	for i, d := range decisions {
		name := (*args.NodeNames)[i]
		counts[d.Verdict]++
		if d.passes() {
			passed = append(passed, name)
		} else {
			result.FailedNodes[name] = reasons[d.Verdict]
		}
	}
	for verdict, count := range counts {
		g.metrics.count(filterVerb, verdict, count)
	}
	result.NodeNames = &passed
	if len(passed) == 0 {
		g.waker.add(pod, refusalsOf(*args.NodeNames, decisions))
	} else {
		g.waker.forget(pod)
	}
	return result, nil
}

func (g *Gate) decideAll(ctx context.Context, pod *cluster.Pod, names []string) []decision {
	const nodesAtOnce = 100
	look := g.situations()
	decisions := make([]decision, len(names))
	decide := func(i int) { decisions[i] = look(names[i]).forFilter(pod) }
	// An ended context would leave decisions out.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), runtime.GOMAXPROCS(0), len(names), decide, workqueue.WithChunkSize(nodesAtOnce))
	return decisions
}

func (g *Gate) prioritize(ctx context.Context, args *extenderv1.ExtenderArgs) (extenderv1.HostPriorityList, error) {
	if args.Pod == nil || args.NodeNames == nil {
		return nil, errNotCacheCapable
	}
	scores := extenderv1.HostPriorityList{}
	pod := cluster.TrimPod(args.Pod)
	if !pod.MayHold() || g.outage.Load() != nil {
		return scores, nil
	}
	for i, d := range g.decideAll(ctx, pod, *args.NodeNames) {
		scores = append(scores, extenderv1.HostPriority{Host: (*args.NodeNames)[i], Score: d.score})
	}
	return scores, nil
}

// preempt drops the nodes whose victims, which the scheduler picks with no regard to zones, would die in vain.
func (g *Gate) preempt(_ context.Context, args *extenderv1.ExtenderPreemptionArgs) (extenderv1.ExtenderPreemptionResult, error) {
	if args.Pod == nil || len(args.NodeNameToVictims) > 0 {
		return extenderv1.ExtenderPreemptionResult{}, errNotCacheCapable
	}
	pod := cluster.TrimPod(args.Pod)
	if !pod.MayHold() {
		return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: args.NodeNameToMetaVictims}, nil
	}
	kept := map[string]*extenderv1.MetaVictims{}
	look := g.situations()
	// The pod's last victims may have gone only a moment ago.
	if g.outage.Load() != nil || look(pod.NominatedNode).isAboutToFree() {
		return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: kept}, nil
	}
	for name, victims := range args.NodeNameToMetaVictims {
		if victims == nil || slices.Contains(victims.Pods, nil) {
			return extenderv1.ExtenderPreemptionResult{}, errors.New("a node's victims are null")
		}
		uids := sets.New[types.UID]()
		for _, victim := range victims.Pods {
			uids.Insert(types.UID(victim.UID))
		}
		verdict := NoZone
		if look(name).isWorthEvicting(uids, pod) {
			verdict = Fits
			kept[name] = victims
		}
		g.metrics.count(preemptVerb, verdict, 1)
	}
	return extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: kept}, nil
}

func (g *Gate) bind(ctx context.Context, args *extenderv1.ExtenderBindingArgs) (extenderv1.ExtenderBindingResult, error) {
	if args.PodName == "" || args.PodNamespace == "" || args.Node == "" {
		return extenderv1.ExtenderBindingResult{}, errors.New("the request must name a pod, its namespace and a node")
	}
	b := binding{name: node.PodName{Namespace: args.PodNamespace, Name: args.PodName}, uid: args.PodUID, node: args.Node}
	r := g.rule(ctx, b)
	g.metrics.count(bindVerb, r.Verdict, 1)
	// Unlike the webhook, this door is in nobody else's way, so a refusal stands even if it could not be confirmed.
	if r.reason != "" {
		return extenderv1.ExtenderBindingResult{Error: r.reason}, nil
	}
	// The scheduler's patience may end first, but only the answer tells whether the pod is bound.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reservationLife)
	defer cancel()
	err := g.client.Bind(ctx, b.name, b.uid, b.node)
	if err == nil {
		return extenderv1.ExtenderBindingResult{}, nil
	}
	// After any other error the binding may have been stored all the same.
	if status, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer && status.Status().Code < http.StatusInternalServerError && r.pod != nil {
		g.release(r.pod)
	}
	return extenderv1.ExtenderBindingResult{Error: err.Error()}, nil
}
