package simkubelet

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Fault is how a call goes wrong.
type Fault int

// The faults of a call.
const (
	NoFault Fault = iota
	// Hang never answers a call that arrives while it is set, even after it is cleared.
	Hang
	Unimplemented
	InternalError
	// RateLimited is what a caller sees when other agents use up the kubelet's limit.
	RateLimited
)

// Faults holds the fault of each call.
type Faults struct{ List, Allocatable Fault }

// Calls counts calls as they arrive. OverLimit counts those that the real rate limit refused.
type Calls struct{ List, Allocatable, Hung, OverLimit int }

// Total counts the calls of both kinds.
func (c Calls) Total() int { return c.List + c.Allocatable }

// Start replaces the socket and serves on it.
func (k *Kubelet) Start() error {
	if k.noSocket {
		return nil
	}
	if err := os.Remove(k.Socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.Socket})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	server := grpc.NewServer()
	podresourcesv1.RegisterPodResourcesListerServer(server, &lister{kubelet: k})
	k.change(func() { k.server = server })
	go server.Serve(listener) //nolint:errcheck // It returns only when Stop closes the listener.
	return nil
}

// Stop ends every call and leaves a socket file that refuses connections.
func (k *Kubelet) Stop() {
	var server *grpc.Server
	k.change(func() { server, k.server = k.server, nil })
	if server != nil {
		server.Stop()
	}
}

// SetFaults replaces the faults. The zero value clears them.
func (k *Kubelet) SetFaults(faults Faults) { k.change(func() { k.faults = faults }) }

// Calls returns the counts since New.
func (k *Kubelet) Calls() Calls {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.calls
}

type lister struct {
	podresourcesv1.UnimplementedPodResourcesListerServer
	kubelet *Kubelet
}

func (l *lister) List(ctx context.Context, _ *podresourcesv1.ListPodResourcesRequest) (*podresourcesv1.ListPodResourcesResponse, error) {
	k := l.kubelet
	return answer(ctx, k, &k.calls.List, &k.faults.List, k.listReply)
}

func (l *lister) GetAllocatableResources(
	ctx context.Context, _ *podresourcesv1.AllocatableResourcesRequest,
) (*podresourcesv1.AllocatableResourcesResponse, error) {
	k := l.kubelet
	return answer(ctx, k, &k.calls.Allocatable, &k.faults.Allocatable, k.allocatableReply)
}

func answer[T any](ctx context.Context, k *Kubelet, count *int, setFault *Fault, build func() *T) (reply *T, err error) {
	k.mu.Lock()
	*count++
	fault := *setFault
	switch {
	case !k.limiter.Allow():
		k.calls.OverLimit++
		fault = RateLimited
	case fault == Hang:
		k.calls.Hung++
	case fault == NoFault:
		reply = build()
	}
	k.mu.Unlock()

	switch fault {
	case Hang:
		<-ctx.Done()
		return nil, ctx.Err()
	case Unimplemented:
		return nil, status.Error(codes.Unimplemented, "unknown method for service v1.PodResourcesLister")
	case InternalError:
		return nil, status.Error(codes.Internal, "simulated failure")
	case RateLimited:
		return nil, status.Error(codes.ResourceExhausted, "rejected by rate limit")
	default:
		return reply, nil
	}
}
