// Package realnode boots a Kubernetes node with two or four NUMA zones under QEMU: a real kernel, containerd and kubelet
// in the guest, and a real API server, scheduler and controller manager on the host's loopback. Start at Start.
package realnode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
)

const (
	// Name is the Node's name.
	Name = "worker-1"
	// WorkloadImage holds busybox, and idles until SIGTERM.
	WorkloadImage = "localhost/workload:test"

	// Addresses as the guest sees them.
	nodeIP    = "10.0.2.15"
	apiIP     = "10.0.2.100"
	serviceIP = "10.96.0.1"

	bootTimeout = 8 * time.Minute
)

// Options names the files that a node is made of.
type Options struct {
	// Zones is 2, one on each socket, or 4.
	Zones int
	// BinDir holds kubelet, kube-scheduler and kube-controller-manager.
	BinDir string
	// KernelDir holds vmlinuz, and its modules under modules/.
	KernelDir string
	// DevicePlugin is the program that the guest's `service start device-plugin` runs.
	DevicePlugin string
	// Programs are further static programs for the guest's /bin.
	Programs []string
	// Images are OCI archives for containerd to import.
	Images []string
	// LogDir receives the logs of the host's programs, and at Stop the guest's.
	LogDir string
}

// Node is a running node with its control plane.
type Node struct {
	*controlplane.ControlPlane

	options                         Options
	apiPort, kubeletPort, shellPort string
	workDir                         string
	kubeletClientCA                 *pki.Authority
	children                        []*process.Process
	egress                          *http.Server
	servicesAreCut                  atomic.Bool
	// qemu is the child that runs the guest.
	qemu     *process.Process
	qemuArgs []string
}

// Start returns a node that is Ready, in a cluster without the NodeResourceTopology CRD.
func Start(ctx context.Context, options Options) (*Node, error) {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := errors.Join(checkHost(), os.MkdirAll(options.LogDir, 0o755)); err != nil {
		return nil, err
	}
	workDir, err := os.MkdirTemp("", "real-node-")
	if err != nil {
		return nil, err
	}
	n := &Node{options: options, workDir: workDir}
	steps := []func(context.Context) error{n.startControlPlane, n.pickPorts, n.register, n.boot, n.startControllers, n.awaitReady}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the node (logs are in %s): %w", options.LogDir, err), n.Stop())
		}
	}
	return n, nil
}

// Stop saves the guest's logs, and ends the guest and the control plane.
func (n *Node) Stop() error {
	if len(n.children) > 0 {
		n.saveGuestLogs()
	}
	for _, child := range n.children {
		child.Kill()
	}
	if n.egress != nil {
		n.egress.Close()
	}
	err := os.RemoveAll(n.workDir)
	if n.ControlPlane == nil {
		return err
	}
	return errors.Join(err, n.ControlPlane.Stop())
}

// pickPorts holds both ports open together, so that they differ.
func (n *Node) pickPorts(ctx context.Context) (err error) {
	for _, port := range []*string{&n.kubeletPort, &n.shellPort} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		*port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	_, n.apiPort, err = net.SplitHostPort(n.Address)
	return err
}

// register creates the Node with loopback as its external address. The API server dials only that one, where QEMU
// forwards the kubelet's port; pods use the internal one.
func (n *Node) register(ctx context.Context) error {
	_, err := n.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Name},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: nodeIP},
			{Type: corev1.NodeExternalIP, Address: "127.0.0.1"},
		}},
	}, metav1.CreateOptions{})
	return err
}

func (n *Node) awaitReady(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		for _, child := range n.children {
			select {
			case <-child.Exited():
				return false, errors.New("QEMU, the scheduler or the controller manager has exited")
			default:
			}
		}
		node, err := n.Nodes().Get(ctx, Name, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}), err
	})
}

// Launch starts a program on the host that runs until Stop. Its log is named after it.
func (n *Node) Launch(ctx context.Context, program string, args ...string) error {
	log, err := os.Create(filepath.Join(n.options.LogDir, filepath.Base(program)+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	child, err := process.Start(cmd)
	if err == nil {
		n.children = append(n.children, child)
	}
	return err
}
