package doctor

import "testing"

func TestFindMountSeesAFileButNotWhatIsInAMountedDirectory(t *testing.T) {
	const table = `30 1 8:1 /var/lib/kubelet/pod-resources /host/pod-resources ro - ext4 /dev/sda1 rw
31 1 8:1 /var/lib/kubelet/pod-resources/kubelet.sock//deleted /my\040host/kubelet.sock ro - ext4 /dev/sda1 rw
`
	if source, isMounted := findMount(table, "/my host/kubelet.sock"); !isMounted || source != "/var/lib/kubelet/pod-resources/kubelet.sock//deleted" {
		t.Errorf("%q, %t", source, isMounted)
	}
	if _, isMounted := findMount(table, "/host/pod-resources/kubelet.sock"); isMounted {
		t.Error("a socket in a mounted directory counts as mounted")
	}
}
