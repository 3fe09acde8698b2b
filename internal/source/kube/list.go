package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Collection is a kind of object that the API server lists and watches.
type Collection struct {
	path, plural string
	// metadataOnly asks for PartialObjectMetadata, which is protobuf even for a custom resource.
	metadataOnly bool
}

// The collections.
var (
	Pods       = Collection{path: "/api/v1/pods", plural: "pods"}
	Nodes      = Collection{path: "/api/v1/nodes", plural: "nodes"}
	NodeNames  = Collection{path: Nodes.path, plural: Nodes.plural, metadataOnly: true}
	Topologies = Collection{path: TopologiesPath, plural: "noderesourcetopologies", metadataOnly: true}
)

// TopologiesPath is where the API server keeps NodeResourceTopology objects.
const TopologiesPath = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"

// request starts a GET whose metadata-only reply, if the collection has one, is of the given kind.
func (c *Client) request(collection Collection, metadataKind string) *rest.Request {
	accept := runtime.ContentTypeProtobuf
	if collection.metadataOnly {
		accept += ";as=" + metadataKind + ";g=meta.k8s.io;v=v1"
	}
	return c.Get().AbsPath(collection.path).SetHeader("Accept", accept).MaxRetries(0)
}

// message is a pointer to an API type.
type message[T any] interface {
	*T
	runtime.Object
	metav1.Object
	Unmarshal([]byte) error
}

// Field numbers that runtime.Unknown and every list type have in protobuf.
const (
	envelopeRaw  protowire.Number = 2
	listMetadata protowire.Number = 1
	listItems    protowire.Number = 2
)

// List makes one list request and visits its items. It honours the selector, version and paging of options.
// It decodes one item at a time, since a thousand whole Pods would be the process's peak of memory.
func List[T any, P message[T]](ctx context.Context, client *Client, collection Collection, options metav1.ListOptions, visit func(P)) (meta metav1.ListMeta, err error) {
	result := WithOptions(client.request(collection, "PartialObjectMetadataList"), options).Do(ctx)
	if err := result.Error(); err != nil {
		return meta, fmt.Errorf("list %s: %w", collection.plural, err)
	}
	body, _ := result.Raw()
	envelope, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00"))
	if !isProtobuf {
		return meta, fmt.Errorf("list %s: the reply is not protobuf", collection.plural)
	}
	err = eachField(envelope, func(number protowire.Number, list []byte) error {
		if number != envelopeRaw {
			return nil
		}
		return eachField(list, func(number protowire.Number, value []byte) error {
			if number == listMetadata {
				return meta.Unmarshal(value)
			}
			if number != listItems {
				return nil
			}
			item := P(new(T))
			err := item.Unmarshal(value)
			if err == nil {
				visit(item)
			}
			return err
		})
	})
	if err != nil {
		return meta, fmt.Errorf("decode the list of %s: %w", collection.plural, err)
	}
	return meta, nil
}

// WithOptions adds options to a request's query.
func WithOptions(request *rest.Request, options metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// eachField visits the fields of a protobuf message that has only length-delimited ones.
func eachField(message []byte, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 || kind != protowire.BytesType {
			return errors.New("unexpected protobuf field")
		}
		value, size := protowire.ConsumeBytes(message[tagSize:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		if err := visit(number, value); err != nil {
			return err
		}
		message = message[tagSize+size:]
	}
	return nil
}

// CountTopologies returns the number of NodeResourceTopology objects, for the price of one.
func (c *Client) CountTopologies(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var count int64
	meta, err := List(ctx, c, Topologies, metav1.ListOptions{Limit: 1}, func(*metav1.PartialObjectMetadata) { count++ })
	if meta.RemainingItemCount != nil {
		count += *meta.RemainingItemCount
	}
	return count, err
}
