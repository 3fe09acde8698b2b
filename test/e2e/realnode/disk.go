package realnode

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"net"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/hack/ociimage"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

//go:embed guest
var guestFiles embed.FS

// buildDisk makes the root file system from the host's programs, with no loop mount.
func (n *Node) buildDisk(ctx context.Context) (string, error) {
	root := &tree{dir: filepath.Join(n.workDir, "guest")}
	root.check(fs.WalkDir(guestFiles, "guest", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := guestFiles.ReadFile(path)
		root.write(path[len("guest"):], data)
		return err
	}))
	root.write("etc/node.env", fmt.Appendf(nil,
		"NODE_NAME=%s NODE_IP=%s SERVICE_IP=%s API_IP=%s API_PORT=%s KUBELET_PORT=%s SHELL_PORT=%s\n",
		Name, nodeIP, serviceIP, apiIP, n.apiPort, n.kubeletPort, n.shellPort))

	kubelet := filepath.Join(n.options.BinDir, "kubelet")
	for _, program := range []string{busybox, "containerd", "containerd-shim-runc-v2", "ctr", runc, kubelet} {
		root.install(ctx, "bin", program)
	}
	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		root.install(ctx, "opt/cni/bin", cniDir+plugin)
	}
	root.copy("bin/device-plugin", n.options.DevicePlugin)
	for _, program := range n.options.Programs {
		root.copy(filepath.Join("bin", filepath.Base(program)), program)
	}
	for i, image := range n.options.Images {
		root.copy(fmt.Sprintf("images/%d.tar", i), image)
	}
	root.check(writeWorkloadImage(root.path("images/workload.tar")))
	root.check(n.writeCredentials(root))

	file := root.dir + ".img"
	return file, root.pack(exec.CommandContext(ctx, mkfs, "-q", "-O", "^has_journal", "-d", ".", file, "4G"))
}

// writeCredentials puts the kubelet's keys where kubeadm does.
func (n *Node) writeCredentials(root *tree) error {
	root.write("etc/kubernetes/ca.crt", n.kubeletClientCA.CertPEM)
	serving, err := n.CA.IssueServing(Name, net.ParseIP(nodeIP))
	if err != nil {
		return err
	}
	root.write("var/lib/kubelet/pki/kubelet.crt", serving.CertPEM)
	root.write("var/lib/kubelet/pki/kubelet.key", serving.KeyPEM)
	config, err := n.ConfigFor("system:node:"+Name, "system:nodes")
	if err != nil {
		return err
	}
	config.Host = "https://" + net.JoinHostPort(apiIP, n.apiPort)
	return controlplane.WriteKubeconfig(root.path("etc/kubernetes/kubelet.conf"), config)
}

func writeWorkloadImage(file string) error {
	image, err := ociimage.Build(
		v1.Config{Env: []string{"PATH=/bin"}, Entrypoint: []string{"sh", "-c", `trap "exit 0" TERM; sleep 86400 & wait`}},
		ociimage.Variant{Arch: "amd64", Files: []ociimage.File{
			{Path: "bin/busybox", Source: busybox, Mode: 0o755},
			{Path: "bin/sh", Link: "busybox"},
			{Path: "bin/sleep", Link: "busybox"},
			{Path: "bin/true", Link: "busybox"},
		}})
	if err != nil {
		return err
	}
	return ociimage.WriteTar(file, WorkloadImage, image)
}
