package realnode

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

const (
	qemu    = "qemu-system-x86_64"
	busybox = "/bin/busybox"
	mkfs    = "/sbin/mkfs.ext4"
	runc    = "/usr/sbin/runc"
	cniDir  = "/usr/lib/cni/"
)

// checkHost names the Debian packages that the host lacks.
func checkHost() error {
	var missing []string
	for program, debianPackage := range map[string]string{
		qemu:              "qemu-system-x86",
		busybox:           "busybox-static",
		mkfs:              "e2fsprogs",
		"cpio":            "cpio",
		"containerd":      "containerd",
		runc:              "runc",
		cniDir + "bridge": "containernetworking-plugins",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, debianPackage)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	return fmt.Errorf("the real node needs more programs: apt-get install %s", strings.Join(missing, " "))
}
