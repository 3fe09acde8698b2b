package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

// maxReplyBytes keeps the daemon within the chart's memory limit. Decoded, a reply takes over ten times its size.
const maxReplyBytes = 12 << 20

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

func newSocket(path string, hungUp func()) *socket {
	client := podres.NewClient(path)
	client.MaxReplyBytes = maxReplyBytes
	client.HungUp = hungUp
	return &socket{Client: client, path: path}
}

// isDown tells whether an error means that no kubelet listens, and not that a running one failed the call.
func isDown(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist)
}

func (s *socket) Started() time.Time {
	info, err := os.Stat(s.path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (s *socket) List(ctx context.Context) ([]node.PodResources, time.Time, error) {
	reply, err := s.ReadPods(ctx)
	return FromList(reply.Pods), reply.Started, err
}

func (s *socket) Allocatable(ctx context.Context) (node.Resources, error) {
	reply, err := s.ReadAllocatable(ctx)
	return FromAllocatable(reply.Allocatable), err
}
