// Package simnode joins a simulated kubelet to a real API server: it keeps the Node and Pod objects that match it.
package simnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// Node is one simulated node. Its pods live in a namespace of the same name.
type Node struct {
	Name string
	// Dir holds the node's files, and has room for the caller's.
	Dir        string
	NotifyFile string
	Kubelet    *simkubelet.Kubelet

	api *controlplane.Client
}

// New creates the Node and its namespace, and starts its kubelet.
func New(ctx context.Context, api *controlplane.Client, name string, options simkubelet.Options) (*Node, error) {
	dir, err := os.MkdirTemp("", "node-")
	if err != nil {
		return nil, err
	}
	n := &Node{Name: name, Dir: dir, NotifyFile: filepath.Join(dir, "run", "notify"), api: api}
	if n.Kubelet, err = simkubelet.New(dir, options); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	err = errors.Join(os.Mkdir(filepath.Dir(n.NotifyFile), 0o755), n.Kubelet.Start(), api.CreateNamespace(ctx, name), n.Register(ctx))
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Register creates the Node object.
func (n *Node) Register(ctx context.Context) error {
	if _, err := n.api.Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create node %s: %w", n.Name, err)
	}
	return nil
}

// SetAllocatable gives the Node a status.allocatable, which a real kubelet would.
func (n *Node) SetAllocatable(ctx context.Context, limits simkubelet.Limits) error {
	patch, err := json.Marshal(map[string]map[string]simkubelet.Limits{"status": {"capacity": limits, "allocatable": limits}})
	if err == nil {
		_, err = n.api.Nodes().Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

// Deregister deletes what the node has in the API server, its NodeResourceTopology included.
func (n *Node) Deregister(ctx context.Context) error {
	errs := []error{n.api.DeleteNamespace(ctx, n.Name)}
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{n.api.Nodes().Delete, n.api.Topologies().Delete} {
		if err := remove(ctx, n.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Close stops the kubelet and removes the node's files.
func (n *Node) Close() error {
	n.Kubelet.Stop()
	return os.RemoveAll(n.Dir)
}

// ExporterFlags points an exporter at this node, in flags that upstream's exporter has too.
func (n *Node) ExporterFlags(kubeconfig string) []string {
	return []string{
		"--kubeconfig=" + kubeconfig,
		"--hostname=" + n.Name,
		"--sysfs=" + n.Kubelet.Sysfs,
		"--podresources-socket=unix://" + n.Kubelet.Socket,
		"--kubelet-config-file=" + n.Kubelet.ConfigFile,
		"--notify-file=" + n.NotifyFile,
	}
}

// Touch does what touch(1) does to the notification file: it changes only attributes, or creates the file.
func (n *Node) Touch() error {
	file, err := os.OpenFile(n.NotifyFile, os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o644), file.Close())
}
