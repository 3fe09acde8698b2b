package source

import (
	"context"
	"os"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

// Kubelet is the podresources API.
type Kubelet interface {
	// Started returns when the present kubelet made its socket, or zero. It makes no call.
	Started() time.Time
	// List also returns when the kubelet that answered made its socket.
	List(context.Context) ([]node.PodResources, time.Time, error)
	Allocatable(context.Context) (node.Resources, error)
	Close() error
}

// socket is the Kubelet at a path.
type socket struct {
	*podres.Client
	path string
}

func newSocket(path string) socket { return socket{podres.NewClient(path), path} }

func (s socket) Started() time.Time {
	info, err := os.Stat(s.path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (s socket) List(ctx context.Context) ([]node.PodResources, time.Time, error) {
	reply, err := s.ReadPods(ctx)
	return FromList(reply.Pods), reply.Started, err
}

func (s socket) Allocatable(ctx context.Context) (node.Resources, error) {
	reply, err := s.ReadAllocatable(ctx)
	return FromAllocatable(reply.Allocatable), err
}
