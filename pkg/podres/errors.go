package podres

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	listCall        = "List"
	allocatableCall = "GetAllocatableResources"
)

var errNotSocket = errors.New("not a socket")

// CallError is a failed call. Its message names the socket and the likely cause.
type CallError struct {
	// Method is the call's name in the API: List or GetAllocatableResources.
	Method string
	socket string
	err    error
	limit  int
}

func (e *CallError) Error() string {
	return fmt.Sprintf("%s on %s: %s", e.Method, e.socket, likelyCause(e.err, e.limit))
}

// Unwrap returns the file, dial or gRPC error.
func (e *CallError) Unwrap() error { return e.err }

func (c *Client) explain(method string, err error) error {
	if err == nil {
		return nil
	}
	if dialed := c.dialError.Load(); status.Code(err) == codes.Unavailable && dialed != nil && *dialed != nil {
		err = *dialed
	}
	return &CallError{Method: method, socket: c.path, err: err, limit: c.MaxReplyBytes}
}

func likelyCause(err error, limit int) string {
	switch code := status.Code(err); {
	case errors.Is(err, fs.ErrNotExist):
		return "no such file: the kubelet has not started, or the socket's directory is not mounted there"
	case errors.Is(err, fs.ErrPermission):
		return "permission denied: the socket needs uid 0 and, under SELinux, the type container_device_plugin_t"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused: the kubelet is down, or the socket was mounted as a file and has since been replaced"
	case code == codes.Unimplemented:
		return "unimplemented: this kubelet is too old, or has the feature gate KubeletPodResourcesGetAllocatable off"
	case code == codes.DeadlineExceeded:
		return "the kubelet did not answer in time"
	// The kubelet's rate limit has the same code.
	case code == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max"):
		return fmt.Sprintf("the reply is larger than the limit of %d MiB: does a device plugin offer hundreds of thousands of ids?",
			limit>>20)
	}
	return err.Error()
}
