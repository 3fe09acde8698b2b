package cluster

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/connrotation"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// ObjectsResource is the resource of the NodeResourceTopology objects.
const ObjectsResource = "noderesourcetopologies"

// pageTimeout bounds the request for one page of a list.
const pageTimeout = 30 * time.Second

// Client reads a whole cluster. It knows only a few types, since the exporter's binary links it for `nodes`.
type Client struct {
	// Core serves /api/v1, and Topology the objects' group.
	Core, Topology rest.Interface
	// reconnect drops every connection.
	reconnect func()
}

// NewClient makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}, &corev1.Node{}, &corev1.NodeList{},
		&corev1.Binding{}, &corev1.Event{}, &corev1.EventList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := v1alpha2.AddToScheme(scheme); err != nil {
		return nil, err
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: pageTimeout}).DialContext)
	config = rest.CopyConfig(config)
	config.Dial = dialer.DialContext
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	clientFor := func(path string, group schema.GroupVersion, contentType string) (*rest.RESTClient, error) {
		own := rest.CopyConfig(config)
		own.APIPath = path
		own.GroupVersion = &group
		own.ContentType = contentType
		own.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		own.QPS = -1 // The API server's own fairness paces the pages.
		return rest.RESTClientForConfigAndClient(own, connection)
	}
	core, coreErr := clientFor("/api", corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf)
	topology, topologyErr := clientFor("/apis", v1alpha2.SchemeGroupVersion, runtime.ContentTypeJSON)
	return &Client{core, topology, dialer.CloseAll}, cmp.Or(coreErr, topologyErr)
}

// Pod returns a whole Pod as it is now.
func (c *Client) Pod(ctx context.Context, name node.PodName) (*corev1.Pod, error) {
	pod := new(corev1.Pod)
	err := c.Core.Get().Namespace(name.Namespace).Resource("pods").Name(name.Name).Timeout(pageTimeout).Do(ctx).Into(pod)
	return pod, err
}

// Object returns a node's object as it is now.
func (c *Client) Object(ctx context.Context, name string) (*v1alpha2.NodeResourceTopology, error) {
	object := new(v1alpha2.NodeResourceTopology)
	return object, c.Topology.Get().Resource(ObjectsResource).Name(name).Do(ctx).Into(object)
}

// Pods returns the whole Pods that selectors pick, in one namespace or, for the empty name, in all.
func (c *Client) Pods(ctx context.Context, namespace string, selectors metav1.ListOptions) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	request := func() *rest.Request { return c.Core.Get().Namespace(namespace).Resource("pods") }
	_, err := listPages(ctx, request, selectors, func(pod *corev1.Pod) { pods = append(pods, pod) })
	return pods, err
}

// listPages visits the objects as they are now, a page at a time. It returns the version to watch from.
func listPages[T runtime.Object](ctx context.Context, request func() *rest.Request, options metav1.ListOptions,
	visit func(T)) (string, error) {
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := request().VersionedParams(&options, metav1.ParameterCodec).Timeout(pageTimeout).Do(ctx).Get()
		if list, isList := page.(metav1.ListInterface); isList {
			version = list.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 1
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		visit(object.(T))
		return nil
	})
	if err != nil {
		return "", err
	}
	return version, nil
}
