package gather

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
)

// controller is a DaemonSet or a Deployment, less all that may hold a secret.
type controller struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int32                 `json:"replicas,omitempty"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status json.RawMessage `json:"status"`
}

// workloads returns the controllers of our pods. Their selectors, tolerations and status explain a pod that is missing.
func (g gathering) workloads(ctx context.Context) ([]byte, error) {
	ours := []controller{}
	for _, kind := range []string{"DaemonSet", "Deployment"} {
		list, err := cluster.Get[struct{ Items []controller }](ctx, g.client, "/apis/apps/v1/"+strings.ToLower(kind)+"s", nil)
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			template := &item.Spec.Template
			if slices.ContainsFunc(template.Spec.Containers, func(c corev1.Container) bool { return cluster.ProgramOf(c) != "" }) {
				kept := settingsOf(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
				*template = corev1.PodTemplateSpec{ObjectMeta: kept.ObjectMeta, Spec: kept.Spec}
				item.Kind = kind
				ours = append(ours, item)
			}
		}
	}
	return escape.YAML(ours)
}

// webhooks returns the gate's registrations. A CA bundle holds only certificates, which are public.
func (g gathering) webhooks(ctx context.Context) ([]byte, error) {
	registrations, err := webhook.Registrations(ctx, g.client)
	if err != nil {
		return nil, err
	}
	byName := map[string][]admissionregistrationv1.ValidatingWebhook{}
	for _, r := range registrations {
		whole, err := cluster.Get[admissionregistrationv1.ValidatingWebhookConfiguration](ctx, g.client,
			webhook.ConfigurationsPath+"/"+r.Name, nil)
		if err != nil {
			return nil, err
		}
		byName[r.Name] = whole.Webhooks
	}
	return escape.YAML(byName)
}
