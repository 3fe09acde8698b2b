package realnode

import (
	"context"
	_ "embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed initramfs.sh
var initramfsInit []byte

// modules include their dependencies. One that the kernel has no file for is taken to be built in.
var modules = strings.Fields(`virtio virtio_ring virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk
	failover net_failover virtio_net crc16 mbcache jbd2 crc32c_generic ext4 overlay veth llc stp bridge`)

func (n *Node) buildInitramfs(ctx context.Context) (string, error) {
	root := &tree{dir: filepath.Join(n.workDir, "initramfs")}
	root.write("init", initramfsInit)
	root.install(ctx, "bin", busybox)
	for _, dir := range []string{"dev", "root"} {
		root.check(os.Mkdir(root.path(dir), 0o755))
	}
	root.check(filepath.WalkDir(filepath.Join(n.options.KernelDir, "modules"), func(path string, _ fs.DirEntry, err error) error {
		name, isModule := strings.CutSuffix(strings.TrimSuffix(filepath.Base(path), ".xz"), ".ko")
		if isModule && slices.Contains(modules, name) {
			root.copy("modules/"+filepath.Base(path), path)
		}
		return err
	}))
	file := root.dir + ".cpio"
	return file, root.pack(exec.CommandContext(ctx, "sh", "-c", `find . | cpio --quiet -o -H newc -R 0:0 >"$0"`, file))
}
