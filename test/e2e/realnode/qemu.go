package realnode

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
)

// The machine is emulated, so that it needs no /dev/kvm.
const machine = `
	-accel tcg,thread=multi,tb-size=1024 -cpu Nehalem -machine q35 -nodefaults -display none -no-reboot -serial stdio
	-device virtio-net-pci,netdev=net,romfile=`

// shapes has the machine's CPUs and memory, by its number of zones. There are two sockets, and each zone has two cores.
var shapes = map[int]string{
	2: `-m 4G -smp 8,sockets=2,cores=2,threads=2
		-object memory-backend-ram,id=m0,size=2G -numa node,nodeid=0,cpus=0-3,memdev=m0
		-object memory-backend-ram,id=m1,size=2G -numa node,nodeid=1,cpus=4-7,memdev=m1
		-numa dist,src=0,dst=1,val=21`,
	4: `-m 5G -smp 16,sockets=2,cores=4,threads=2
		-object memory-backend-ram,id=m0,size=1280M -numa node,nodeid=0,cpus=0-3,memdev=m0
		-object memory-backend-ram,id=m1,size=1280M -numa node,nodeid=1,cpus=4-7,memdev=m1
		-object memory-backend-ram,id=m2,size=1280M -numa node,nodeid=2,cpus=8-11,memdev=m2
		-object memory-backend-ram,id=m3,size=1280M -numa node,nodeid=3,cpus=12-15,memdev=m3
		-numa dist,src=0,dst=1,val=12 -numa dist,src=2,dst=3,val=12
		-numa dist,src=0,dst=2,val=32 -numa dist,src=0,dst=3,val=32 -numa dist,src=1,dst=2,val=32 -numa dist,src=1,dst=3,val=32`,
}

const kernelArguments = "console=ttyS0 quiet panic=-1 " +
	// QEMU 7.2 can crash when a PCI device is mapped while another CPU runs, so guest/bin/boot starts the others.
	"maxcpus=1 " +
	// To swap two tasks, NUMA balancing has one CPU spin until another stops. With few real cores that can take minutes.
	"numa_balancing=disable " +
	// QEMU translates a program anew for each address at which it is loaded.
	"norandmaps " +
	// These only save emulated work.
	"mitigations=off apparmor=0 audit=0 tsc=reliable no_timer_check nokaslr init_on_alloc=0 cryptomgr.notests"

func (n *Node) boot(ctx context.Context) error {
	shape, exists := shapes[n.options.Zones]
	if !exists {
		return fmt.Errorf("the node can have 2 or 4 zones, not %d", n.options.Zones)
	}
	initramfs, err := n.buildInitramfs(ctx)
	if err != nil {
		return fmt.Errorf("build the initramfs: %w", err)
	}
	disk, err := n.buildDisk(ctx)
	if err != nil {
		return fmt.Errorf("build the root disk: %w", err)
	}
	// With restrict=on, the API server is the only thing outside that the guest can reach.
	network := fmt.Sprintf("user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:%[1]s-:%[1]s,hostfwd=tcp:127.0.0.1:%[2]s-:%[2]s,"+
		"guestfwd=tcp:%[3]s:%[4]s-cmd:%[5]s nc 127.0.0.1 %[4]s", n.kubeletPort, n.shellPort, apiIP, n.apiPort, busybox)
	n.qemuArgs = append(strings.Fields(machine+" "+shape),
		"-kernel", filepath.Join(n.options.KernelDir, "vmlinuz"), "-initrd", initramfs, "-append", kernelArguments,
		"-drive", "format=raw,if=virtio,cache=unsafe,file="+disk, "-netdev", network)
	return n.launchQEMU(ctx)
}

func (n *Node) launchQEMU(ctx context.Context) error {
	if err := n.Launch(ctx, qemu, n.qemuArgs...); err != nil {
		return err
	}
	n.qemu = n.children[len(n.children)-1]
	return nil
}

// Reboot ends the guest's kernel with all that runs on it, and boots the same disk again.
// It returns when the guest has started its kubelet. The device plugin is not started.
func (n *Node) Reboot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	// The disk has no journal, so the programs that write to it are stopped first.
	if _, err := n.Shell(ctx, "service stop kubelet\nservice stop containerd\nsync"); err != nil {
		return err
	}
	n.qemu.Kill()
	n.children = slices.DeleteFunc(n.children, func(child *process.Process) bool { return child == n.qemu })
	if err := n.launchQEMU(ctx); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		// QEMU accepts the connection even while nothing in the guest listens.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, err := n.Shell(ctx, "test -e /run/kubelet.pid")
		return err == nil, nil
	})
}
