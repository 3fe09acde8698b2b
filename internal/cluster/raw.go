package cluster

import (
	"context"
	"encoding/json"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Raw returns the reply to a GET of any path.
func (c *Client) Raw(ctx context.Context, absPath string, query map[string]string) ([]byte, error) {
	request := c.Core.Get().AbsPath(absPath).SetHeader("Accept", runtime.ContentTypeJSON+", */*").Timeout(pageTimeout)
	for name, value := range query {
		request.Param(name, value)
	}
	result := request.Do(ctx)
	content, _ := result.Raw()
	return content, result.Error()
}

// Get decodes that reply, for a kind that the client does not know.
func Get[T any](ctx context.Context, c *Client, absPath string, query map[string]string) (*T, error) {
	content, err := c.Raw(ctx, absPath, query)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(content, value)
}

// GateWebhook is a gate's registration with the API server.
type GateWebhook struct {
	Name string
	// Namespace is that of its Service. It is empty for a webhook with a URL.
	Namespace string
	CABundle  []byte
}

// Gates returns the webhooks that have the chart's label, or that take bindings at the gate's path.
func (c *Client) Gates(ctx context.Context) (gates []GateWebhook, err error) {
	type rule struct{ Resources []string }
	list, err := Get[struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Webhooks []struct {
				Rules        []rule
				ClientConfig struct {
					URL      string
					Service  struct{ Namespace, Path string }
					CABundle []byte
				}
			}
		}
	}](ctx, c, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", nil)
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		for _, webhook := range item.Webhooks {
			target := webhook.ClientConfig
			takesBindings := slices.ContainsFunc(webhook.Rules, func(r rule) bool { return slices.Contains(r.Resources, "pods/binding") })
			if item.Metadata.Labels["app.kubernetes.io/name"] == string(Gate) || takesBindings && path.Base(target.URL+target.Service.Path) == "validate" {
				gates = append(gates, GateWebhook{item.Metadata.Name, target.Service.Namespace, target.CABundle})
			}
		}
	}
	return gates, nil
}
