package source

import (
	"context"
	"os"
	"runtime"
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
	pods, started, devices := FromList(reply.Pods), reply.Started, 0
	for _, pod := range pods {
		for _, container := range pod.Containers {
			devices += len(container.Devices)
		}
	}
	collectLargeReply(devices)
	return pods, started, err
}

func (s socket) Allocatable(ctx context.Context) (node.Resources, error) {
	reply, err := s.ReadAllocatable(ctx)
	allocatable := FromAllocatable(reply.Allocatable)
	collectLargeReply(len(allocatable.Devices))
	return allocatable, err
}

// manyDevices make a reply of some megabytes, which is then most of the heap.
const manyDevices = 10_000

// collectLargeReply frees a decoded reply at once. The collector would take its size for the usual one, and let the
// heap grow well past it.
func collectLargeReply(devices int) {
	if devices > manyDevices {
		runtime.GC()
	}
}
