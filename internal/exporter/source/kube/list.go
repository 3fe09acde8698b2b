package kube

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Collection is a kind of object that the API server lists and watches.
type Collection struct {
	path, plural string
	// metadataOnly asks for PartialObjectMetadata, which the client can decode for any kind.
	metadataOnly bool
}

// The collections.
var (
	Pods       = Collection{path: "/api/v1/pods", plural: "pods"}
	Nodes      = Collection{path: "/api/v1/nodes", plural: "nodes"}
	Topologies = Collection{path: TopologiesPath, plural: "noderesourcetopologies", metadataOnly: true}

	resourceSlices = Collection{path: "/apis/resource.k8s.io/v1/resourceslices", plural: "resourceslices", metadataOnly: true}
)

// TopologiesPath is where the API server keeps NodeResourceTopology objects.
const TopologiesPath = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"

// request starts a GET. metadataKind is the kind of the reply, if that is to be metadata only.
func (c *Client) request(collection Collection, options metav1.ListOptions, contentType, metadataKind string) *rest.Request {
	if collection.metadataOnly {
		contentType += ";as=" + metadataKind + ";g=meta.k8s.io;v=v1"
	}
	request := c.Get().AbsPath(collection.path).SetHeader("Accept", contentType).MaxRetries(0)
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// Watch opens one watch.
func (c *Client) Watch(ctx context.Context, collection Collection, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.request(collection, options, runtime.ContentTypeProtobuf, "PartialObjectMetadata").Watch(ctx)
}

// List makes one list request and visits its items.
// It decodes one at a time, since thousands of whole Pods would be the process's peak of memory.
func List[T any](
	ctx context.Context, client *Client, collection Collection, options metav1.ListOptions, visit func(*T),
) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var meta metav1.ListMeta
	body, err := client.request(collection, options, runtime.ContentTypeJSON, "PartialObjectMetadataList").Stream(ctx)
	if err == nil {
		defer body.Close()
		err = decodeList(json.NewDecoder(body), &meta, visit)
	}
	if err != nil {
		return meta, fmt.Errorf("list %s: %w", collection.plural, err)
	}
	return meta, nil
}

func decodeList[T any](list *json.Decoder, meta *metav1.ListMeta, visit func(*T)) error {
	for {
		token, err := list.Token()
		switch token {
		case "metadata":
			err = list.Decode(meta)
		case json.Delim('['):
			for err == nil && list.More() {
				item := new(T)
				err = list.Decode(item)
				visit(item)
			}
		case json.Delim('}'):
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// CountTopologies returns the number of NodeResourceTopology objects. It fetches only one, and the server counts the rest.
func (c *Client) CountTopologies(ctx context.Context) (int64, error) {
	var count int64
	meta, err := List(ctx, c, Topologies, metav1.ListOptions{Limit: 1}, func(*metav1.PartialObjectMetadata) { count++ })
	if meta.RemainingItemCount != nil {
		count += *meta.RemainingItemCount
	}
	return count, err
}
