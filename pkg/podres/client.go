// Package podres reads snapshots from the kubelet's podresources API. Start with Client.Read.
package podres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	callTimeout = 3 * time.Second
	// maxReplyBytes replaces gRPC's 4 MiB, which a node with thousands of devices exceeds.
	maxReplyBytes = 64 << 20
	// windowBytes is fixed, since gRPC sizes a dynamic window with a ping after every reply.
	windowBytes = 1 << 20
)

// Snapshot is the kubelet's two replies, asked for at the same moment.
// A kubelet that is starting, or admitting a pod, gives incomplete ones without an error.
type Snapshot struct {
	Pods        []*podresourcesv1.PodResources
	Allocatable *podresourcesv1.AllocatableResourcesResponse
	// Started is when the kubelet made its socket. It changes when the kubelet restarts.
	Started time.Time
}

// Client follows one socket path across restarts of the kubelet. It is not safe for concurrent use.
type Client struct {
	// MaxReplyBytes is 64 MiB unless it is changed before the first call.
	MaxReplyBytes int
	// HungUp, if set, is called from another goroutine when the kubelet closes the connection, as it does when it ends.
	HungUp func()

	path      string
	socket    fs.FileInfo
	conn      *grpc.ClientConn
	dialError atomic.Pointer[error]
}

// NewClient returns a client for a socket, given as a path or as unix://path. It connects in Read.
func NewClient(socket string) *Client {
	return &Client{MaxReplyBytes: maxReplyBytes, path: strings.TrimPrefix(socket, "unix://")}
}

// Read takes a snapshot. It gives up after 3 s, and refuses a reply over MaxReplyBytes. Its error is a *CallError.
func (c *Client) Read(ctx context.Context) (Snapshot, error) {
	return c.read(ctx, true, true)
}

// ReadPods is Read with the List call alone.
func (c *Client) ReadPods(ctx context.Context) (Snapshot, error) {
	return c.read(ctx, true, false)
}

// ReadAllocatable is Read with the GetAllocatableResources call alone.
func (c *Client) ReadAllocatable(ctx context.Context) (Snapshot, error) {
	return c.read(ctx, false, true)
}

func (c *Client) read(ctx context.Context, wantsPods, wantsAllocatable bool) (Snapshot, error) {
	if err := c.connect(); err != nil {
		return Snapshot{}, c.explain(listCall, err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	kubelet := podresourcesv1.NewPodResourcesListerClient(c.conn)
	snapshot := Snapshot{Started: c.socket.ModTime()}
	var listErr, allocatableErr error
	var calls sync.WaitGroup
	if wantsAllocatable {
		calls.Go(func() {
			snapshot.Allocatable, allocatableErr = kubelet.GetAllocatableResources(ctx, &podresourcesv1.AllocatableResourcesRequest{})
		})
	}
	if wantsPods {
		var list *podresourcesv1.ListPodResourcesResponse
		list, listErr = kubelet.List(ctx, &podresourcesv1.ListPodResourcesRequest{})
		snapshot.Pods = list.GetPodResources()
	}
	calls.Wait()

	if err := cmp.Or(c.explain(listCall, listErr), c.explain(allocatableCall, allocatableErr)); err != nil {
		// The next Read dials at once, whereas gRPC would wait out a backoff of its own.
		return Snapshot{}, errors.Join(err, c.Close())
	}
	return snapshot, nil
}

// connect makes sure that the connection is to the socket that is at the path now.
func (c *Client) connect() error {
	socket, err := os.Stat(c.path)
	if err != nil {
		return err
	}
	if socket.Mode().Type() != fs.ModeSocket {
		return errNotSocket
	}
	// A new file can reuse the inode of the old one.
	if c.conn != nil && os.SameFile(socket, c.socket) && socket.ModTime().Equal(c.socket.ModTime()) {
		return nil
	}
	if err := c.Close(); err != nil {
		return err
	}
	c.socket = socket
	c.conn, err = grpc.NewClient("passthrough:///kubelet",
		grpc.WithContextDialer(c.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(c.MaxReplyBytes)),
	)
	return err
}

// dial keeps its error, because gRPC passes on only the text.
func (c *Client) dial(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.path)
	c.dialError.Store(&err)
	if err != nil || c.HungUp == nil {
		return conn, err
	}
	return watchedConn{conn, c.HungUp}, nil
}

// watchedConn reports when the kubelet closes the connection. It notices at once, since gRPC is always reading.
type watchedConn struct {
	net.Conn
	hungUp func()
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.hungUp()
	}
	return n, err
}

// Close drops the connection. A later Read makes a new one.
func (c *Client) Close() error {
	conn := c.conn
	if conn == nil {
		return nil
	}
	c.conn = nil
	if err := conn.Close(); err != nil {
		return fmt.Errorf("close %s: %w", c.path, err)
	}
	return nil
}
