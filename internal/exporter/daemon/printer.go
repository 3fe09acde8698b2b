package daemon

import (
	"context"
	"fmt"
	"io"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// printer is the store of --no-publish: a stream of YAML documents.
type printer struct {
	name string
	out  io.Writer
	// last starts as an empty object and not as none, since the writer does not create an object while its Node is
	// absent.
	last v1alpha2.NodeResourceTopology
}

func (p *printer) Stored(context.Context) (*v1alpha2.NodeResourceTopology, error) {
	return new(p.last), nil
}

func (p *printer) Write(_ context.Context, content nrtupdater.Content, stamp nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error) {
	object := content.Object(metav1.ObjectMeta{Name: p.name}, stamp)
	document, err := escape.YAML(object)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(p.out, "---\n%s", document); err != nil {
		return nil, fmt.Errorf("print the object: %w", err)
	}
	p.last = *object
	return object, nil
}

// Forget has nothing to do, since nobody else writes to the stream.
func (p *printer) Forget() {}
