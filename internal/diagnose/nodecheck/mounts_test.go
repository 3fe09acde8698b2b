package nodecheck

import (
	"testing"

	"github.com/prometheus/procfs"
)

func TestFindMountSeesAFileButNotWhatIsInAMountedDirectory(t *testing.T) {
	table := []*procfs.MountInfo{
		{Root: "/var/lib/kubelet/pod-resources", MountPoint: "/host/pod-resources"},
		{Root: "/var/lib/kubelet/pod-resources/kubelet.sock//deleted", MountPoint: `/my\040host/kubelet.sock`},
	}
	if source, isMounted := findMount(table, "/my host/kubelet.sock"); !isMounted ||
		source != "/var/lib/kubelet/pod-resources/kubelet.sock//deleted" {
		t.Errorf("%q, %t", source, isMounted)
	}
	if _, isMounted := findMount(table, "/host/pod-resources/kubelet.sock"); isMounted {
		t.Error("a socket in a mounted directory counts as mounted")
	}
}
