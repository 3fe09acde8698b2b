package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// Webhook returns the routes for the API server. It is to send the first two the creation of pods/binding and bindings.
func (g *Gate) Webhook() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /validate", serveJSON(g, reviewer(g.reviewOrPass).answer))
	// This route is for namespaces whose pods should rather wait than pass a gate that is cut off.
	mux.Handle("POST /validate/fail-closed", serveJSON(g, reviewer(g.review).answer))
	mux.Handle("POST /validate/victim", serveJSON(g, g.answerVictim))
	return mux
}

var errNoRequest = errors.New("the AdmissionReview has no request")

// reviewer returns nil to allow a binding.
type reviewer func(context.Context, binding) *metav1.Status

func (judge reviewer) answer(ctx context.Context, review *admissionv1.AdmissionReview) (*admissionv1.AdmissionReview, error) {
	request := review.Request
	if request == nil {
		return nil, errNoRequest
	}
	var refusal *metav1.Status
	if request.Kind.Kind == "Binding" {
		var posted corev1.Binding
		if err := json.Unmarshal(request.Object.Raw, &posted); err != nil {
			return nil, fmt.Errorf("read the Binding: %w", err)
		}
		refusal = judge(ctx, binding{
			name:     node.PodName{Namespace: cmp.Or(request.Namespace, posted.Namespace), Name: cmp.Or(request.Name, posted.Name)},
			uid:      posted.UID,
			node:     posted.Target.Name,
			isDryRun: ptr.Deref(request.DryRun, false),
		})
	}
	return reply(review, refusal), nil
}

// reply allows the request if refusal is nil.
func reply(review *admissionv1.AdmissionReview, refusal *metav1.Status) *admissionv1.AdmissionReview {
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == nil, Result: refusal}
	return &admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}
}

func (g *Gate) reviewOrPass(ctx context.Context, b binding) *metav1.Status {
	if g.isCutOff() {
		return g.reviewCutOff(b)
	}
	return g.review(ctx, b)
}

func (g *Gate) review(ctx context.Context, b binding) *metav1.Status {
	if err := b.validate(); err != nil {
		g.metrics.badRequests.Inc()
		return denial(http.StatusBadRequest, metav1.StatusReasonBadRequest, placement.Signature+err.Error())
	}
	a, err := g.judgeBinding(ctx, b)
	g.record(validateVerb, b, a.cause)
	switch {
	// This is the API server's own answer, with a signature. doctor looks for that to see that the webhook is reached.
	case err != nil:
		return denial(http.StatusNotFound, metav1.StatusReasonNotFound, placement.Signature+err.Error())
	case a.cause.Passes():
		return nil
	}
	isSteered := a.pod != nil && slices.Contains(g.Steered, a.pod.SchedulerName)
	if isSteered && !b.isDryRun {
		g.waiting.addRefused(a.pod, b.node)
	}
	if !isSteered && a.cause.IsLackOfRoom() && g.SchedulerName != "" && a.pod.SchedulerName != g.SchedulerName {
		a.message += ". A scheduler that knows nothing of zones may pick this node again; with schedulerName: " +
			g.SchedulerName + " the pod goes where it fits"
	}
	return denial(http.StatusForbidden, metav1.StatusReasonForbidden, a.message)
}

// reviewCutOff lets every pod pass. Only doctor's made-up one is told why.
func (g *Gate) reviewCutOff(b binding) *metav1.Status {
	if b.isDryRun && b.name.Name == placement.ProbePod {
		return denial(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, placement.Signature+errNotCurrent.Error())
	}
	cause := placement.GateCutOff
	if pod := g.cache.Pod(b.name); pod != nil && !pod.MayHold() {
		cause = placement.HoldsNothing
	}
	g.record(validateVerb, b, cause)
	return nil
}

func denial(code int32, reason metav1.StatusReason, message string) *metav1.Status {
	return &metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}
}

// validate keeps a caller's own text out of requests, logs and messages.
func (b binding) validate() error {
	for _, name := range []string{b.name.Namespace, b.name.Name, b.node} {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return errors.New("the request must name a pod, its namespace and a node, each by a valid name")
		}
	}
	return nil
}

// record counts the answer to a binding.
func (g *Gate) record(v verb, b binding, cause placement.Cause) {
	g.metrics.count(v, cause, 1)
	if !b.isDryRun && slices.Contains(placement.Unjudged, cause) {
		// Anyone can make up a node's name, and each would take memory.
		if !g.cache.NodeInfo(b.node).Exists() {
			b.node = ""
		}
		g.unjudged.report(cause, b.node)
	}
}
