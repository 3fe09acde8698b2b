package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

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
	Topologies = Collection{path: TopologiesPath, plural: "noderesourcetopologies", metadataOnly: true}

	resourceSlices = Collection{path: "/apis/resource.k8s.io/v1/resourceslices", plural: "resourceslices", metadataOnly: true}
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

// requestJSON starts a GET for whole objects of a kind that the client has no protobuf type for.
func (c *Client) requestJSON(collection Collection, options metav1.ListOptions) *rest.Request {
	return WithOptions(c.Get().AbsPath(collection.path).SetHeader("Accept", runtime.ContentTypeJSON), options)
}

// listJSON sends such a request, and decodes the reply.
func listJSON[T any](ctx context.Context, request *rest.Request, collection Collection, list *T) error {
	result := request.Do(ctx)
	body, _ := result.Raw()
	err := result.Error()
	if err == nil {
		err = json.Unmarshal(body, list)
	}
	if err != nil {
		return fmt.Errorf("list %s: %w", collection.plural, err)
	}
	return nil
}

// message is a pointer to an API type.
type message[T any] interface {
	*T
	runtime.Object
	metav1.Object
	Unmarshal([]byte) error
}

const protobufPrefix = "k8s\x00"

// Field numbers that runtime.Unknown and every list type have in protobuf.
const (
	envelopeRaw  protowire.Number = 2
	listMetadata protowire.Number = 1
	listItems    protowire.Number = 2
)

// List makes one list request and visits its items. It honours the selector, version and paging of options.
// It reads and decodes one item at a time, since thousands of whole Pods would be the process's peak of memory.
func List[T any, P message[T]](ctx context.Context, client *Client, collection Collection, options metav1.ListOptions, visit func(P)) (meta metav1.ListMeta, err error) {
	body, err := WithOptions(client.request(collection, "PartialObjectMetadataList"), options).Stream(ctx)
	if err != nil {
		return meta, fmt.Errorf("list %s: %w", collection.plural, err)
	}
	defer body.Close()
	reply := bufio.NewReader(body)
	if prefix, _ := reply.Peek(len(protobufPrefix)); string(prefix) != protobufPrefix {
		return meta, fmt.Errorf("list %s: the reply is not protobuf", collection.plural)
	}
	_, _ = reply.Discard(len(protobufPrefix)) // Peek has buffered it.
	var value bytes.Buffer
	err = eachField(reply, func(number protowire.Number, list io.Reader) error {
		if number != envelopeRaw {
			return nil
		}
		return eachField(bufio.NewReader(list), func(number protowire.Number, field io.Reader) error {
			value.Reset()
			if _, err := value.ReadFrom(field); err != nil || number != listMetadata && number != listItems {
				return err
			}
			if number == listMetadata {
				return meta.Unmarshal(value.Bytes())
			}
			item := P(new(T))
			err := item.Unmarshal(value.Bytes())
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
func eachField(message *bufio.Reader, visit func(protowire.Number, io.Reader) error) error {
	for {
		tag, err := binary.ReadUvarint(message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		size, sizeErr := binary.ReadUvarint(message)
		number, kind := protowire.DecodeTag(tag)
		if err = cmp.Or(err, sizeErr); err != nil || kind != protowire.BytesType {
			return cmp.Or(err, errors.New("unexpected protobuf field"))
		}
		value := &io.LimitedReader{R: message, N: int64(size)}
		if err := visit(number, value); err != nil {
			return err
		}
		// This skips what visit left, and finds a reply that was cut short.
		if _, err := message.Discard(int(value.N)); err != nil {
			return io.ErrUnexpectedEOF
		}
	}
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
