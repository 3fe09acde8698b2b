package gate

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// assumeFor is how long a preemption that this gate has begun counts before the cache shows it.
const assumeFor = 5 * time.Second

// waitingPods has the pods that this gate has refused, and the nodes that have changed since it looked at them.
// Nothing in it has to outlive a restart: each pod's status tells the next gate that it waits.
type waitingPods struct {
	poke chan struct{}

	mutex     sync.RWMutex
	pods      map[types.UID]*waitingPod
	changedAt map[string]time.Time
	// victimRefusedAt has, by node, when the webhook last refused a scheduler's victim there.
	victimRefusedAt map[string]time.Time
	// assumed has, by node, the pods for which a preemption has begun there. Each is a copy that shows it.
	assumed map[string][]assumption
}

type assumption struct {
	pod   *cluster.Pod
	until time.Time
}

// waitingPod is one pod. The mutex guards what the requests write, and only the loop touches progress.
type waitingPod struct {
	requests
	progress
}

// requests is what the schedulers have last asked about a pod.
type requests struct {
	pod     *cluster.Pod
	addedAt time.Time
	// isDue tells that there has been a request or an update since the loop last looked.
	isDue bool
	// refusedAt and refusedOn are of the webhook's last refusal of a pod that is steered.
	refusedAt time.Time
	refusedOn string
	// filter is nil unless the extender's filter has left the pod no node.
	filter *filterResult
	// proposed has the nodes on which the scheduler has found victims.
	proposed   nodeSet
	proposedAt time.Time
}

// filterResult is a call of the filter that left no node. Those nodes are right for the pod in all but their zones.
type filterResult struct {
	at    time.Time
	nodes nodeSet
	// unsettled has those that were refused for something other than a lack of room.
	unsettled nodeSet
	changesAt time.Time
	// hasUnknownNode tells that the scheduler has heard of a node before the gate has, so that the sets lack it.
	hasUnknownNode bool
	// isOfNomination tells that the scheduler may have asked about the pod's nominated node alone.
	isOfNomination bool
}

// progress is what the loop remembers of a pod from one look to the next.
type progress struct {
	// checkedAt is up to when it has looked at the nodes' changes. dueAt is when to look at all nodes again, or zero.
	checkedAt, dueAt time.Time
	// attended is the version of the requests that it last acted on.
	attended             requests
	wakes                int
	wokenAt, withdrawnAt time.Time
	// foundNoRoomAt is set while no node has shown room since a search of all.
	foundNoRoomAt time.Time
	// doubtful is a node that may turn out to have room, which holds up the pod's preemption.
	doubtful string
	// chosen is the last node that the scheduler has found right for a steered pod, in all but its zones.
	chosen      string
	chosenAt    time.Time
	constraints *placement.Constraints
	failures    backoff.Outage
}

func newWaitingPods() *waitingPods {
	return &waitingPods{
		poke:      make(chan struct{}, 1),
		pods:      map[types.UID]*waitingPod{},
		changedAt: map[string]time.Time{},
		assumed:   map[string][]assumption{},

		victimRefusedAt: map[string]time.Time{},
	}
}

// wasRefused tells whether a pod's status shows that some gate keeps it waiting.
func wasRefused(pod *cluster.Pod) bool {
	return strings.Contains(pod.FailureMessage, placement.Signature) || pod.Preemption != ""
}

// wasFiltered tells whether that was an extender's filter, and not the webhook.
func wasFiltered(pod *cluster.Pod) bool {
	return pod.FailureReason == corev1.PodReasonUnschedulable && strings.Contains(pod.FailureMessage, placement.Signature) &&
		!placement.ShowsRefusedVictim(pod)
}

func (g *Gate) filterResultOf(decisions []nodeDecision, at time.Time) *filterResult {
	result := &filterResult{at: at}
	for _, d := range decisions {
		n := g.cache.NodeInfo(d.node)
		result.nodes.add(n)
		if !d.IsLackOfRoom() {
			result.unsettled.add(n)
		}
		if d.Cause == placement.UnknownNode {
			result.hasUnknownNode = true
		}
		result.changesAt = backoff.Earliest(result.changesAt, d.ChangesAt)
	}
	return result
}

// edit adds the pod if it is new, and has the loop look at it.
func (w *waitingPods) edit(pod *cluster.Pod, edit func(*requests)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	waiting := w.add(pod)
	edit(&waiting.requests)
	waiting.isDue = true
	notify(w.poke)
}

// add returns the pod's entry, which may be new. The caller holds the lock.
func (w *waitingPods) add(pod *cluster.Pod) *waitingPod {
	waiting := w.pods[pod.Metadata.UID]
	if waiting == nil {
		waiting = &waitingPod{requests: requests{pod: pod, addedAt: time.Now()}}
		w.pods[pod.Metadata.UID] = waiting
	}
	return waiting
}

// adopt takes on a pod that was refused before a restart or an outage.
func (w *waitingPods) adopt(pod *cluster.Pod) {
	w.edit(pod, func(r *requests) { r.filter = nil })
}

func (w *waitingPods) addRefused(pod *cluster.Pod, nodeName string) {
	w.edit(pod, func(r *requests) {
		r.refusedAt = time.Now()
		r.refusedOn = nodeName
	})
}

// addRefusedVictim takes the pods that the victim may have been for. Their status will tell which one it was.
func (w *waitingPods) addRefusedVictim(nodeName string, preemptors []*cluster.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.victimRefusedAt[nodeName] = time.Now()
	for _, pod := range preemptors {
		w.add(pod)
	}
	notify(w.poke)
}

func (w *waitingPods) lastRefusedVictim(nodeName string) time.Time {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	return w.victimRefusedAt[nodeName]
}

func (w *waitingPods) addFiltered(pod *cluster.Pod, result *filterResult) {
	// The scheduler asks about a nominated node alone first, and about all nodes if that one is refused.
	result.isOfNomination = pod.NominatedNode != "" && result.nodes.size() == 1
	w.edit(pod, func(r *requests) { r.filter = result })
}

// addProposed returns the nodes that the filter refused in the same attempt, and whether a preemption has begun.
func (w *waitingPods) addProposed(pod *cluster.Pod, nodes []placement.Node, at time.Time) (filtered nodeSet, isPreempting bool) {
	var proposed nodeSet
	for _, n := range nodes {
		proposed.add(n.NodeInfo)
	}
	w.edit(pod, func(r *requests) {
		r.proposed = proposed
		r.proposedAt = at
		if r.filter != nil && at.Sub(r.filter.at) < filterIsFreshFor {
			filtered = r.filter.nodes
		}
		isPreempting = w.assumedPreemption(pod) != ""
	})
	return filtered, isPreempting
}

// noteRoom drops a pod for which the filter has found a node. A pod that has preempted stays until it is bound.
func (w *waitingPods) noteRoom(pod *cluster.Pod) {
	if pod.Preemption == "" {
		w.forget(pod)
	}
}

// noteUpdate also takes on a pod that another gate has preempted for, since that gate may end before the pod is bound.
func (w *waitingPods) noteUpdate(pod *cluster.Pod) {
	w.mutex.RLock()
	isKnown := w.pods[pod.Metadata.UID] != nil
	w.mutex.RUnlock()
	if isKnown || pod.Preemption != "" {
		w.edit(pod, func(r *requests) { r.pod = pod })
	}
}

func (w *waitingPods) forget(pod *cluster.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.pods, pod.Metadata.UID)
	w.dropAssumptions(func(a assumption) bool { return a.pod.Is(pod) })
}

// noteChange has the waiting pods look at a node again, now or later.
func (w *waitingPods) noteChange(name string, at time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	// A time from before the lock could fall into a round that has begun meanwhile, and then no round would see it.
	w.changedAt[name] = backoff.Latest(at, time.Now())
	if len(w.pods) > 0 {
		notify(w.poke)
	}
}

// beginPreemption returns false if one has begun for the pod already. The verb and the loop can both try at once.
func (w *waitingPods) beginPreemption(pod *cluster.Pod, preemption cluster.Preemption) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.assumedPreemption(pod) != "" {
		return false
	}
	name := preemption.Node()
	w.assumed[name] = append(w.assumed[name], assumption{pod.WithPreemption(preemption), time.Now().Add(assumeFor)})
	return true
}

// endAssumption is for a preemption that the pod's status now shows, or that could not be stored there.
func (w *waitingPods) endAssumption(pod *cluster.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.dropAssumptions(func(a assumption) bool { return a.pod.Is(pod) })
}

// The caller of these two holds the lock.

func (w *waitingPods) assumedPreemption(pod *cluster.Pod) cluster.Preemption {
	for _, assumptions := range w.assumed {
		if i := slices.IndexFunc(assumptions, func(a assumption) bool { return a.pod.Is(pod) }); i >= 0 {
			return assumptions[i].pod.Preemption
		}
	}
	return ""
}

func (w *waitingPods) dropAssumptions(isOver func(assumption) bool) {
	for name, assumptions := range w.assumed {
		rest := slices.DeleteFunc(assumptions, isOver)
		w.assumed[name] = rest
		if len(rest) < len(assumptions) {
			w.changedAt[name] = time.Now()
		}
		if len(rest) == 0 {
			delete(w.assumed, name)
		}
	}
}

func (w *waitingPods) assumedFor(pod *cluster.Pod) cluster.Preemption {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	return w.assumedPreemption(pod)
}

func (w *waitingPods) assumedOn(name string) (pods []*cluster.Pod) {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	for _, a := range w.assumed[name] {
		pods = append(pods, a.pod)
	}
	return pods
}

// task is one pod in one round of the loop.
type task struct {
	requests
	*progress
}

// beginRound returns the pods in the order of their priority, and the nodes' recent changes.
func (w *waitingPods) beginRound(lastRound time.Time) (tasks []task, changedAt map[string]time.Time) {
	w.mutex.Lock()
	now := time.Now()
	w.dropAssumptions(func(a assumption) bool { return now.After(a.until) })
	// A filter that is still running must learn of the changes since it began.
	maps.DeleteFunc(w.changedAt, func(_ string, at time.Time) bool { return lastRound.Sub(at) > answerWithin })
	maps.DeleteFunc(w.victimRefusedAt, func(_ string, at time.Time) bool { return now.Sub(at) > refusalIsFreshFor })
	for _, waiting := range w.pods {
		tasks = append(tasks, task{waiting.requests, &waiting.progress})
		waiting.isDue = false
	}
	if len(tasks) > 0 {
		changedAt = maps.Clone(w.changedAt)
	}
	w.mutex.Unlock()
	slices.SortFunc(tasks, func(a, b task) int { return cluster.ByPriority(a.pod, b.pod) })
	return tasks, changedAt
}

// giveUp drops a pod unless the scheduler has asked about it since.
func (w *waitingPods) giveUp(t task) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if waiting := w.pods[t.pod.Metadata.UID]; waiting != nil && waiting.filter == t.filter && waiting.proposedAt.Equal(t.proposedAt) {
		delete(w.pods, t.pod.Metadata.UID)
	}
}

func (w *waitingPods) has(pod *cluster.Pod) bool {
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	return w.pods[pod.Metadata.UID] != nil
}
