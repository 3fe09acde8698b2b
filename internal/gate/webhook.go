package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Webhook returns the route for the API server, which is to send it the creation of pods/binding and bindings.
func (g *Gate) Webhook() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /validate", serveJSON(g, g.validate))
	return mux
}

func (g *Gate) validate(ctx context.Context, review *admissionv1.AdmissionReview) (*admissionv1.AdmissionReview, error) {
	request := review.Request
	if request == nil {
		return nil, errors.New("the AdmissionReview has no request")
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	answer := &admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}
	if request.Kind.Kind != "Binding" {
		return answer, nil
	}
	var posted corev1.Binding
	if err := json.Unmarshal(request.Object.Raw, &posted); err != nil {
		return nil, fmt.Errorf("read the Binding: %w", err)
	}
	r := g.rule(ctx, binding{
		name:     node.PodName{Namespace: cmp.Or(request.Namespace, posted.Namespace), Name: cmp.Or(request.Name, posted.Name)},
		uid:      posted.UID,
		node:     posted.Target.Name,
		isDryRun: request.DryRun != nil && *request.DryRun,
	})
	g.metrics.count(validateVerb, r.Verdict, 1)
	if r.passes() {
		return answer, nil
	}
	if r.isRejection() && g.SchedulerName != "" {
		r.reason += ". A scheduler that knows nothing of zones may pick this node again; with schedulerName: " + g.SchedulerName + " the pod goes where it fits"
	}
	response.Allowed = false
	response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: r.reason}
	return answer, nil
}
