// Package webhook tests the whole path from the API server to the gate's webhook, and changes nothing.
//
// The webhook fails open, so an API server that cannot reach it reports no error. Check therefore posts the dry run of a
// binding for a pod that does not exist. The gate signs its refusal, and the API server's own has no signature.
package webhook

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// ConfigurationsPath is where the API server lists the validating webhooks.
const ConfigurationsPath = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

// probeTimeout is longer than an API server waits for any webhook.
const probeTimeout = 35 * time.Second

// State is the result of the test.
type State string

// The states. Unknown and Untested mean that the user lacks a permission.
const (
	Unknown      State = "unknown"
	NotInstalled State = "notInstalled"
	Untested     State = "untested"
	Unreachable  State = "unreachable"
	Reached      State = "reached"
)

// Status is a state with its cause.
type Status struct {
	State         State
	Cause, Remedy string
	Registrations []Registration
}

// Registration is one webhook of a gate.
type Registration struct {
	// Name is that of its ValidatingWebhookConfiguration.
	Name string
	// Service is empty for a webhook with a URL.
	Service  admissionregistrationv1.ServiceReference
	CABundle []byte

	namespaces *metav1.LabelSelector
}

// Registrations returns the webhooks that have the chart's label, or that take bindings at the gate's path.
func Registrations(ctx context.Context, client *cluster.Client) (found []Registration, err error) {
	list, err := cluster.Get[admissionregistrationv1.ValidatingWebhookConfigurationList](ctx, client, ConfigurationsPath, nil)
	if err != nil {
		return nil, err
	}
	takesBindings := func(rule admissionregistrationv1.RuleWithOperations) bool {
		return slices.Contains(rule.Resources, "pods/binding")
	}
	for _, item := range list.Items {
		for _, hook := range item.Webhooks {
			service := ptr.Deref(hook.ClientConfig.Service, admissionregistrationv1.ServiceReference{})
			route := path.Base(ptr.Deref(hook.ClientConfig.URL, "") + ptr.Deref(service.Path, ""))
			isOfChart := item.Labels["app.kubernetes.io/name"] == string(cluster.Gate)
			isKnown := slices.ContainsFunc(found, func(r Registration) bool { return r.Name == item.Name })
			if !isKnown && (isOfChart || route == "validate" && slices.ContainsFunc(hook.Rules, takesBindings)) {
				found = append(found, Registration{item.Name, service, hook.ClientConfig.CABundle, hook.NamespaceSelector})
			}
		}
	}
	return found, nil
}

// Check tests the webhook in a namespace, or in another if its selector leaves that one out.
func Check(ctx context.Context, client *cluster.Client, namespace string) Status {
	ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
	defer cancel()
	registrations, err := Registrations(ctx, client)
	switch {
	case err != nil:
		return Status{State: Unknown, Cause: "webhook configurations, so the gate is not checked: " + err.Error()}
	case len(registrations) == 0:
		return Status{State: NotInstalled}
	}
	status := registrations[0].test(ctx, client, namespace)
	status.Registrations = registrations
	return status
}

func (r Registration) test(ctx context.Context, client *cluster.Client, preferred string) Status {
	namespace, err := r.selectedNamespace(ctx, client, preferred)
	if err == nil && namespace == "" {
		return Status{
			State: Unreachable, Cause: "its namespaceSelector matches no namespace", Remedy: "Correct the chart's gate.namespaceSelector.",
		}
	}
	if err == nil {
		err = probe(ctx, client, namespace)
	}
	answer := fmt.Sprint(err)
	switch {
	case strings.Contains(answer, placement.Signature) && apierrors.IsNotFound(err):
		return Status{State: Reached}
	case strings.Contains(answer, placement.Signature):
		return Status{
			State:  Unreachable,
			Cause:  "the API server reaches the gate, but the gate does not reach the API server (" + answer + ")",
			Remedy: "Read the gate's log. Check its role, and any NetworkPolicy in its namespace.",
		}
	case apierrors.IsNotFound(err) || strings.Contains(answer, "failed calling webhook"):
		return r.explain(ctx, client, err)
	}
	return Status{State: Untested, Cause: "a dry run of a binding, so the gate's webhook is not tested: " + answer}
}

func (r Registration) selectedNamespace(ctx context.Context, client *cluster.Client, preferred string) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(r.namespaces)
	if r.namespaces == nil || err != nil || selector.Empty() {
		return preferred, err
	}
	list, err := cluster.Get[corev1.NamespaceList](ctx, client, "/api/v1/namespaces", nil)
	if err != nil {
		return "", err
	}
	chosen := ""
	for _, namespace := range list.Items {
		isSelected := selector.Matches(labels.Set(namespace.Labels)) && namespace.DeletionTimestamp == nil
		if isSelected && (chosen == "" || namespace.Name == preferred) {
			chosen = namespace.Name
		}
	}
	return chosen, nil
}

func probe(ctx context.Context, client *cluster.Client, namespace string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: placement.ProbePod},
		Target:     corev1.ObjectReference{Kind: "Node", Name: placement.ProbePod},
	}
	request := client.Core.Post().Namespace(namespace).Resource("pods").Name(placement.ProbePod).SubResource("binding")
	return request.Param("dryRun", metav1.DryRunAll).Body(binding).Timeout(probeTimeout).Do(ctx).Error()
}

const (
	networkRemedy = "Let the control plane reach the gate's pods on gate.webhookPort. " +
		"On an overlay network that it is not part of, as with Calico or Cilium on EKS, set gate.hostNetwork=true."
	certificateRemedy = "Make the webhook's caBundle vouch for the gate's certificate: run helm upgrade, or check gate.tlsSecret " +
		"and the injection of its CA. If the gate is older than this plugin, upgrade it."
)

// explain tells a network that fails from a certificate that is refused. The API server's proxy takes the same way to
// the Service as a webhook's call does, but checks no certificate.
func (r Registration) explain(ctx context.Context, client *cluster.Client, probeErr error) Status {
	unreachable := func(cause, remedy string) Status { return Status{State: Unreachable, Cause: cause, Remedy: remedy} }
	const skipped = "the API server goes on without the webhook's answer"
	switch answer := probeErr.Error(); {
	case strings.Contains(answer, "x509"):
		return unreachable(answer, certificateRemedy)
	case !apierrors.IsNotFound(probeErr):
		return unreachable(answer, networkRemedy)
	case r.Service.Name == "":
		return unreachable(skipped+": it cannot connect to its URL, or does not trust its certificate", networkRemedy+" "+certificateRemedy)
	case len(r.CABundle) == 0:
		return unreachable("the webhook has no caBundle, so the API server does not trust the gate's certificate", certificateRemedy)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	service := fmt.Sprintf("https:%s:%d", r.Service.Name, ptr.Deref(r.Service.Port, 443))
	_, err := client.Raw(ctx, path.Join("/api/v1/namespaces", r.Service.Namespace, "services", service, "proxy/validate"), nil)
	switch {
	// The gate's route takes only POST.
	case apierrors.IsMethodNotSupported(err):
		return unreachable("the API server reaches the gate's Service, but does not trust its certificate", certificateRemedy)
	case apierrors.IsForbidden(err):
		return unreachable(skipped+": it cannot reach the gate's pods, or does not trust their certificate",
			networkRemedy+" "+certificateRemedy)
	}
	return unreachable(fmt.Sprintf("the API server cannot reach the gate's Service: %v", err), networkRemedy)
}
