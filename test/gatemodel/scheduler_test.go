package gatemodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// bind is the API server's part in a binding. The table of exceptions lets a pod pass if no gate answers, or if the
// gate is cut off. Such a binding fails here, so that every rejection is a fault.
func (w *world) bind(name, nodeName string) error {
	var r *replica
	w.locked(func() { r = w.gates[w.intN(extenderSlot)] })
	posted, _ := json.Marshal(corev1.Binding{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}, Target: corev1.ObjectReference{Name: nodeName}})
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind{Kind: "Binding"}, Namespace: corev1.NamespaceDefault, Name: name, Object: runtime.RawExtension{Raw: posted},
	}}
	var isCutOff bool
	w.locked(func() { isCutOff = !r.cutOffSince.IsZero() && time.Since(r.cutOffSince) >= placement.DefaultPatience })
	if !call(r, r.gate.Webhook(), "/validate", review, &review) || isCutOff {
		return errLost
	}
	if !review.Response.Allowed {
		return apierrors.NewForbidden(corev1.Resource("pods"), name, errors.New(review.Response.Result.Message))
	}
	// Other webhooks take their time, and may refuse.
	if !w.sleep(w.delay(4*time.Second)) || w.fails(20) {
		return errLost
	}
	w.locked(func() {
		w.editPod(name, func(pod *corev1.Pod) {
			if pod.Spec.NodeName == "" {
				w.note("binds %s to %s", name, nodeName)
				pod.Spec.NodeName = nodeName
			}
		})
	})
	return nil
}

// schedule tries one pod until it is bound or gone, with kube-scheduler's backoff.
func (w *world) schedule(name string) {
	for retryAfter := time.Second; w.ctx.Err() == nil; retryAfter = min(2*retryAfter, 10*time.Second) {
		var pod *corev1.Pod
		w.locked(func() { pod = w.pods[name] })
		if pod == nil || pod.Spec.NodeName != "" {
			return
		}
		if pod.Spec.SchedulerName == ours {
			w.scheduleWithExtender(pod)
			retryAfter = time.Second
		} else if err := w.bind(name, cmp.Or(pod.Status.NominatedNodeName, w.kubelets[0].Name)); err != nil {
			// Left to itself, this scheduler picks the first node for ever.
			w.recordFailure(name, corev1.PodReasonSchedulerError, err.Error())
		}
		w.sleep(retryAfter)
	}
}

func (w *world) recordFailure(name, reason, message string) {
	w.locked(func() {
		w.editPod(name, func(pod *corev1.Pod) {
			setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message})
			if reason == corev1.PodReasonSchedulerError {
				pod.Status.NominatedNodeName = ""
			}
		})
	})
}

// scheduleWithExtender sets a pod that has no node aside until the gate wakes it.
func (w *world) scheduleWithExtender(pod *corev1.Pod) {
	var r *replica
	w.locked(func() { r = w.gates[extenderSlot] })
	var names []string
	for _, kubelet := range w.kubelets {
		names = append(names, kubelet.Name)
	}
	var filtered extenderv1.ExtenderFilterResult
	if !call(r, r.gate.Extender(), "/filter", extenderv1.ExtenderArgs{Pod: pod, NodeNames: &names}, &filtered) || filtered.Error != "" {
		return
	}
	if names = *filtered.NodeNames; len(names) == 0 {
		w.recordFailure(pod.Name, corev1.PodReasonUnschedulable, fmt.Sprint(filtered.FailedNodes, filtered.FailedAndUnresolvableNodes))
		w.await(func() bool {
			now := w.pods[pod.Name]
			return now == nil || now.Annotations[cluster.WakeAnnotation] != pod.Annotations[cluster.WakeAnnotation]
		})
		return
	}
	chosen := names[max(0, slices.Index(names, pod.Status.NominatedNodeName))]
	var bound extenderv1.ExtenderBindingResult
	args := extenderv1.ExtenderBindingArgs{PodName: pod.Name, PodNamespace: pod.Namespace, PodUID: pod.UID, Node: chosen}
	if call(r, r.gate.Extender(), "/bind", args, &bound) && bound.Error != "" {
		w.recordFailure(pod.Name, corev1.PodReasonSchedulerError, bound.Error)
	}
}
