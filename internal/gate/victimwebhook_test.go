package gate

import (
	"encoding/json"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

// fullNode is a gate whose one node is full, while an urgent pod waits and the scheduler marks a victim for it.
type fullNode struct {
	*Gate
	scene          *clustertest.Scene
	before, victim *corev1.Pod
}

func newFullNode() fullNode {
	cache := cluster.New()
	options := Options{Patience: placement.DefaultPatience, HasWebhook: true, Preempts: true, Steered: []string{corev1.DefaultSchedulerName}}
	f := fullNode{Gate: New(nil, cache, options, slog.New(slog.DiscardHandler), prometheus.NewRegistry())}
	f.NoteWatches(nil)
	f.scene = clustertest.NewScene(cache, nodeName, 8, 8)
	f.before = clustertest.Pod("victim", 0, 7)
	f.scene.Run(clustertest.Pod("keeps", 20, 8), f.before)
	f.victim = f.before.DeepCopy()
	f.victim.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler,
		Message: "default-scheduler: preempting to accommodate a higher priority pod",
	}}
	cache.SetPod(clustertest.Pod("urgent", 10, 6))
	return f
}

func (f fullNode) allowsVictim(t *testing.T) bool {
	var request admissionv1.AdmissionRequest
	var err error
	request.OldObject.Raw, err = json.Marshal(f.before)
	testfiles.Must(t, err)
	request.Object.Raw, err = json.Marshal(f.victim)
	testfiles.Must(t, err)
	review, err := f.answerVictim(t.Context(), &admissionv1.AdmissionReview{Request: &request})
	testfiles.Must(t, err)
	return review.Response.Allowed
}

// addWaiting adds a second pod that the victim could be for.
func addWaiting(edit func(*corev1.Pod)) func(fullNode) {
	return func(f fullNode) {
		pod := clustertest.Pod("other", 10, 6)
		edit(pod)
		f.cache.SetPod(pod)
	}
}

func holdNothing(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits = nil }

func preemptingSince(ago time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: cluster.PreemptionCondition, Status: corev1.ConditionTrue, Message: string(cluster.NewPreemption("elsewhere", nil)),
			LastTransitionTime: metav1.NewTime(time.Now().Add(-ago)),
		}}
	}
}

func TestAVictimIsRefusedOnlyIfTheGateCanPreemptInstead(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(fullNode)
		isAllowed bool
	}{
		"one pinned pod waits":          {func(fullNode) {}, false},
		"two do":                        {addWaiting(func(*corev1.Pod) {}), false},
		"a pod is on its way":           {func(f fullNode) { f.scene.Bind(clustertest.Pod("coming", 0, 1)) }, false},
		"the other pod holds nothing":   {addWaiting(holdNothing), true},
		"the other pod fits in no zone": {func(f fullNode) { f.cache.SetPod(clustertest.Pod("other", 30, 9)) }, true},
		"the other pod has a spread constraint": {addWaiting(func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelHostname}}
		}), true},
		"the other pod holds nothing, and may not go there": {addWaiting(func(pod *corev1.Pod) {
			holdNothing(pod)
			pod.Spec.NodeSelector = map[string]string{"pool": "other"}
		}), false},
		"the other pod holds nothing, and does not outrank the victim": {addWaiting(func(pod *corev1.Pod) {
			holdNothing(pod)
			pod.Spec.Priority = new(int32(0))
		}), false},
		"the other pod has just got its room": {addWaiting(preemptingSince(0)), false},
		"the other pod has long had its room": {addWaiting(preemptingSince(startAfreshAfter)), true},
		"no pod waits":                        {func(f fullNode) { f.cache.DeletePod(f.cache.Unbound()[0].Name) }, true},
		"preemption is off":                   {func(f fullNode) { f.Preempts = false }, true},
		"an eviction failed":                  {func(f fullNode) { f.lastFailure.Store(new(time.Now())) }, true},
		"the gate is cut off":                 {func(f fullNode) { f.NoteWatches(errNotCurrent) }, true},
		"the object is gone":                  {func(f fullNode) { f.cache.DeleteObject(nodeName) }, true},
		"the gate evicts":                     {func(f fullNode) { f.victim.Status.Conditions[0].Message = placement.Signature + "preempted" }, true},
		"it was marked already":               {func(f fullNode) { f.before.Status = f.victim.Status }, true},
		"the exporter is silent": {func(f fullNode) {
			f.scene.Start(f.scene.Bind(clustertest.Pod("unlisted", 0, 1)))
			time.Sleep(f.Patience + time.Second)
		}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFullNode()
			c.change(f)
			if got := f.allowsVictim(t); got != c.isAllowed {
				t.Errorf("if %s, the victim is allowed: %t", name, got)
			}
		})
	}
}
