package controlplane

import (
	"errors"
	"fmt"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Client has typed clients for the few kinds that tests use, and Dynamic for the rest.
// The full clientset would compile every API group.
type Client struct {
	Dynamic dynamic.Interface

	parameters           runtime.ParameterCodec
	core, rbac, topology *rest.RESTClient
}

// NewClient returns a client that acts as the identity in config.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, rbacv1.AddToScheme, v1alpha2.AddToScheme)
	errs := []error{builder.AddToScheme(scheme)}
	groupClient := func(apiPath string, version schema.GroupVersion, contentType string) *rest.RESTClient {
		group := rest.CopyConfig(config)
		group.APIPath, group.GroupVersion, group.ContentType = apiPath, &version, contentType
		group.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		client, err := rest.RESTClientFor(group)
		errs = append(errs, err)
		return client
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	client := &Client{
		Dynamic:    dynamicClient,
		parameters: runtime.NewParameterCodec(scheme),
		core:       groupClient("/api", corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf),
		rbac:       groupClient("/apis", rbacv1.SchemeGroupVersion, runtime.ContentTypeProtobuf),
		topology:   groupClient("/apis", v1alpha2.SchemeGroupVersion, runtime.ContentTypeJSON),
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("make a client of %s: %w", config.Host, err)
	}
	return client, nil
}

// Core returns the client of /api/v1, for subresources and raw paths.
func (c *Client) Core() rest.Interface { return c.core }

// Topologies returns the client of NodeResourceTopology objects.
func (c *Client) Topologies() *gentype.ClientWithList[*v1alpha2.NodeResourceTopology, *v1alpha2.NodeResourceTopologyList] {
	return typed[v1alpha2.NodeResourceTopology, v1alpha2.NodeResourceTopologyList](c, c.topology, "noderesourcetopologies", "")
}

// Nodes returns the client of Nodes.
func (c *Client) Nodes() *gentype.ClientWithList[*corev1.Node, *corev1.NodeList] {
	return typed[corev1.Node, corev1.NodeList](c, c.core, "nodes", "")
}

// Pods returns the client of one namespace's Pods, or of all for the empty name.
func (c *Client) Pods(namespace string) *gentype.ClientWithList[*corev1.Pod, *corev1.PodList] {
	return typed[corev1.Pod, corev1.PodList](c, c.core, "pods", namespace)
}

// Namespaces returns the client of Namespaces.
func (c *Client) Namespaces() *gentype.ClientWithList[*corev1.Namespace, *corev1.NamespaceList] {
	return typed[corev1.Namespace, corev1.NamespaceList](c, c.core, "namespaces", "")
}

// ServiceAccounts returns the client of one namespace's ServiceAccounts.
func (c *Client) ServiceAccounts(namespace string) *gentype.ClientWithList[*corev1.ServiceAccount, *corev1.ServiceAccountList] {
	return typed[corev1.ServiceAccount, corev1.ServiceAccountList](c, c.core, "serviceaccounts", namespace)
}

// ClusterRoles returns the client of ClusterRoles.
func (c *Client) ClusterRoles() *gentype.ClientWithList[*rbacv1.ClusterRole, *rbacv1.ClusterRoleList] {
	return typed[rbacv1.ClusterRole, rbacv1.ClusterRoleList](c, c.rbac, "clusterroles", "")
}

// ClusterRoleBindings returns the client of ClusterRoleBindings.
func (c *Client) ClusterRoleBindings() *gentype.ClientWithList[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList] {
	return typed[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](c, c.rbac, "clusterrolebindings", "")
}

// RoleBindings returns the client of one namespace's RoleBindings.
func (c *Client) RoleBindings(namespace string) *gentype.ClientWithList[*rbacv1.RoleBinding, *rbacv1.RoleBindingList] {
	return typed[rbacv1.RoleBinding, rbacv1.RoleBindingList](c, c.rbac, "rolebindings", namespace)
}

type objectPointer[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

type listPointer[L any] interface {
	*L
	runtime.Object
}

func typed[T, L any, PT objectPointer[T], PL listPointer[L]](c *Client, group rest.Interface, resource, namespace string) *gentype.ClientWithList[PT, PL] {
	return gentype.NewClientWithList(resource, group, c.parameters, namespace, func() PT { return new(T) }, func() PL { return new(L) })
}
