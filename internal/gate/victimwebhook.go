package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// Where every node is full, a scheduler without the extender chooses victims by the totals, and often on the wrong zone.
// Before it deletes one, it gives that pod the condition DisruptionTarget. The webhook refuses this update of the status,
// which ends the scheduler's preemption, and steervictims.go then preempts by zone.

// answerVictim is for updates of pods/status.
func (g *Gate) answerVictim(ctx context.Context, review *admissionv1.AdmissionReview) (*admissionv1.AdmissionReview, error) {
	request := review.Request
	if request == nil {
		return nil, errNoRequest
	}
	var before, victim corev1.Pod
	if err := cmp.Or(json.Unmarshal(request.OldObject.Raw, &before), json.Unmarshal(request.Object.Raw, &victim)); err != nil {
		return nil, fmt.Errorf("read the Pod: %w", err)
	}
	scheduler := preemptingScheduler(&victim)
	isNewVictim := preemptingScheduler(&before) == "" && victim.DeletionTimestamp == nil
	if !isNewVictim || !slices.Contains(g.Steered, scheduler) || !g.canPreempt() {
		return reply(review, nil), nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	n := g.node(victim.Spec.NodeName)
	preemptors := g.possiblePreemptors(ctx, scheduler, ptr.Deref(victim.Spec.Priority, 0), n)
	if len(preemptors) == 0 {
		return reply(review, nil), nil
	}
	if !ptr.Deref(request.DryRun, false) {
		g.waiting.addRefusedVictim(n.Name, preemptors)
	}
	g.metrics.count(preemptVerb, placement.VictimsByZone, 1)
	message := placement.Refusal(placement.VictimsByZone, n.Name, "")
	return reply(review, denial(http.StatusForbidden, metav1.StatusReasonForbidden, message)), nil
}

// preemptingScheduler returns the name that begins the message of a victim's condition, or "" if the pod is no victim.
// The gate's own messages begin with words that no scheduler can have for its name.
func preemptingScheduler(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler {
			name, _, _ := strings.Cut(c.Message, ":")
			return name
		}
	}
	return ""
}

// canPreempt is false for a while after a request for a waiting pod has failed, such as an eviction. A gate that cannot
// evict must not keep the scheduler from doing so.
func (g *Gate) canPreempt() bool {
	failedAt := g.lastFailure.Load()
	return g.Preempts && g.Ready() == nil && (failedAt == nil || time.Since(*failedAt) > g.Patience)
}

// possiblePreemptors returns the waiting pods that a victim on a node may be for, since the request does not say. It
// returns none unless the gate can make room for each of them. Otherwise a pod could lose its preemption altogether.
func (g *Gate) possiblePreemptors(ctx context.Context, scheduler string, victimsPriority int32, n placement.Node) (pods []*cluster.Pod) {
	if !n.Lag().HasObject() {
		return nil
	}
	infos := g.cache.NodeInfos()
	for _, pod := range g.cache.Unbound() {
		isQueued := pod.SchedulerName == scheduler && !pod.IsTerminating && pod.FailureReason != corev1.PodReasonSchedulingGated
		if !isQueued || !pod.MayPreempt || pod.Priority <= victimsPriority {
			continue
		}
		preemptor := placement.Preemptor{Constraints: placement.NewConstraints(pod, nil, infos)}
		if preemptor.RulesOut(n.NodeInfo) != "" {
			continue
		}
		hasVictimsInstead := func(other *cluster.NodeInfo) bool {
			return preemptor.IsInterchangeable(n.NodeInfo, other) && preemptor.MayFindVictims(g.node(other.Name))
		}
		var canMakeRoom bool
		switch {
		case pod.Preemption != "":
			canMakeRoom = g.isUnderWay(pod)
		// With a conflict, the scheduler may need this victim for a reason other than room.
		case pod.MayHold() && !placement.MayConflictOn(n.NodeInfo, pod):
			canMakeRoom = preemptor.MayFindVictims(n) || slices.ContainsFunc(infos, hasVictimsInstead)
		}
		if !canMakeRoom || ctx.Err() != nil {
			return nil
		}
		pods = append(pods, pod)
	}
	return pods
}

// isUnderWay is false for a pod that has long had the room that was made for it. Its scheduler then rules that node out.
func (g *Gate) isUnderWay(pod *cluster.Pod) bool {
	return time.Since(pod.PreemptingSince) < startAfreshAfter || len(g.node(pod.Preemption.Node()).Terminating()) > 0
}
