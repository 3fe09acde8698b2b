package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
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
	// devices is how many the last allocatable reply had.
	devices int
}

func newSocket(path string, hungUp func()) *socket {
	client := podres.NewClient(path)
	client.MaxReplyBytes = maxReplyBytes
	client.HungUp = hungUp
	return &socket{Client: client, path: path}
}

// isDown tells a kubelet that is not there from one that fails a call.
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
	pods := FromList(reply.Pods)
	started := reply.Started
	s.collectLargeReply()
	return pods, started, err
}

func (s *socket) Allocatable(ctx context.Context) (node.Resources, error) {
	reply, err := s.ReadAllocatable(ctx)
	allocatable := FromAllocatable(reply.Allocatable)
	s.devices = len(reply.Allocatable.GetDevices())
	s.collectLargeReply()
	return allocatable, err
}

// collectLargeReply frees a decoded reply at once, where that is most of the heap. The collector would take its size
// for the usual one, and let the heap grow well past it. With 60,000 device ids, this takes the peak RSS from up to
// 96 MiB to 78.
func (s *socket) collectLargeReply() {
	const manyDevices = 10_000
	if s.devices > manyDevices {
		runtime.GC()
	}
}
