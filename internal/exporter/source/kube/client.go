// Package kube is the exporter's client of the API server. It follows one node's Pods, Node and NodeResourceTopology, and
// writes to pods. Start at View, which has a Mirror for each of the three.
package kube

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

// RequestTimeout bounds a request, and the opening of a watch.
const RequestTimeout = 5 * time.Second

// ErrNoConfig means that there is neither a kubeconfig nor a service account.
var ErrNoConfig = errors.New("no API server is configured: give --kubeconfig, or run in a pod")

// Client is a connection to the API server. It knows only a few types, since a clientset would double the binary.
type Client struct {
	rest.Interface
	// Config holds the address and the credentials.
	Config *rest.Config
	dialer *connrotation.Dialer
}

// Connect finds the API server by kubectl's rules: the given file, else KUBECONFIG, else the home directory,
// else the pod's service account. It makes no request.
func Connect(kubeconfig, contextName string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	return ConnectWith(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
}

// ConnectWith is Connect with all of kubectl's flags.
func ConnectWith(rules *clientcmd.ClientConfigLoadingRules, overrides *clientcmd.ConfigOverrides) (*Client, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) && rules.ExplicitPath == "" {
		return nil, ErrNoConfig
	} else if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.UserAgent = "resource-topology-exporter/" + version.String()

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.Node{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := metav1.AddMetaToScheme(scheme); err != nil {
		return nil, err
	}
	client := &Client{Config: config, dialer: connrotation.NewDialer((&net.Dialer{Timeout: RequestTimeout}).DialContext)}
	tuned := rest.CopyConfig(config)
	tuned.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	tuned.QPS = -1 // the callers pace themselves
	tuned.Dial = client.dialer.DialContext
	tuned.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &transport{next: next, dropConnections: client.Close}
	})
	client.Interface, err = rest.UnversionedRESTClientFor(tuned)
	if err != nil {
		return nil, fmt.Errorf("prepare the API client: %w", err)
	}
	return client, nil
}

// Close drops every connection. A later request makes a new one.
func (c *Client) Close() {
	c.dialer.CloseAll()
}
