package nodecheck

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

const socketCheck Check = "socket"

func (e *examination) checkSocket() Result {
	const mountTheDirectory = "Mount the socket's directory, pod-resources, and never the socket itself."
	if _, isMounted := mountSource(e.Socket); isMounted {
		return socketCheck.fail(e.Socket+" is mounted as a file, so it dies at the kubelet's next restart", mountTheDirectory)
	}
	call, failed := errors.AsType[*podres.CallError](e.scanErr)
	switch {
	case !failed && e.snapshot == nil:
		// The scan calls the kubelet first, so an error from a later step means that the socket works.
		return socketCheck.ok(e.Socket + " answers")
	case !failed && e.snapshot.History.Incomplete != nil:
		return socketCheck.fail(e.snapshot.History.Incomplete.Error(), "Wait if the kubelet is starting; otherwise read its log.")
	case !failed:
		return socketCheck.ok(e.Socket + " lists " + units.Count(len(e.snapshot.Reading.Listed), "pod"))
	case errors.Is(call, fs.ErrNotExist):
		return socketCheck.fail(call.Error(),
			"Mount the kubelet's pod-resources directory, and point --podresources-socket or --kubelet-dir at it.")
	case errors.Is(call, fs.ErrPermission):
		return socketCheck.fail(call.Error(), "Run as uid 0 and, under SELinux, with the type container_device_plugin_t.")
	case errors.Is(call, syscall.ECONNREFUSED):
		return socketCheck.fail(call.Error(), "Start the kubelet. "+mountTheDirectory)
	}
	return socketCheck.fail(call.Error(),
		"Check that this is the podresources socket of a kubelet 1.28 or later, and read the kubelet's log.")
}
