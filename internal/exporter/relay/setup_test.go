//go:build linux

package relay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// addProcess gives a tree the entries of /proc for a process. ids are its ids, from the node's namespace inward.
func addProcess(files testfiles.Tree, ids, uid, name, args string) {
	dir := "/proc/" + strings.Fields(ids)[0]
	files[dir+"/comm"] = name + "\n"
	files[dir+"/status"] = "Name:\t" + name + "\nUid:" + strings.Repeat("\t"+uid, 4) + "\nNSpid:\t" +
		strings.ReplaceAll(ids, " ", "\t") + "\n"
	files[dir+"/cmdline"] = strings.ReplaceAll(name+" "+args+" ", " ", "\x00")
}

func (n *testNode) kubelet() volume.Kubelet {
	n.t.Helper()
	kubelet, err := volume.ReadKubelet(n.Out)
	testfiles.Must(n.t, err)
	return kubelet
}

func TestOnlyThePolicyFlagsOfTheNodesKubeletArePassedOn(t *testing.T) {
	t.Parallel()
	files := testfiles.Tree{kubeletDir + "/pod-resources/kubelet.sock": ""}
	addProcess(files, "10 1", "0", "kubelet", "--topology-manager-policy=none")
	addProcess(files, "11", "1000", "kubelet", "--topology-manager-policy=none")
	addProcess(files, "12", "0", "grep", "--topology-manager-policy=none")
	addProcess(files, "20", "0", "kubelet",
		"--config /etc/kubelet.yaml --manifest-url-header="+secret+" --cpu_manager_policy_options=a=b --v 2")
	n := startNode(t, files)
	want := []volume.Flag{{Name: "config", Value: "/etc/kubelet.yaml"}, {Name: "cpu-manager-policy-options", Value: "a=b"}}
	if diff := cmp.Diff(want, n.kubelet().Flags); diff != "" {
		t.Error(diff)
	}

	n.write("/proc/20/comm", "other\n")
	testfiles.Must(t, os.Chtimes(filepath.Join(n.Root, kubeletDir, "pod-resources/kubelet.sock"), n.kubelet().Started,
		n.kubelet().Started.Add(1e9)))
	n.await("a search after the restart", func() bool { return strings.Contains(n.kubelet().FlagsProblem, "no process named kubelet") })
	n.expectNoSecret()
}

func TestConfigurationIsPassedOnByTheNodesPaths(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{
		"/etc/kubelet.yaml": "main", "/etc/kubelet.d/2.conf": "two", "/etc/kubelet.d/1/x.conf": "one", "/etc/kubelet.d/key.pem": secret,
	})
	before := n.kubelet()
	want := []volume.File{
		{Path: "/etc/kubelet.yaml", Content: []byte("main")},
		{Path: "/etc/kubelet.d/1/x.conf", Content: []byte("one")},
		{Path: "/etc/kubelet.d/2.conf", Content: []byte("two")},
	}
	if diff := cmp.Diff(want, append(before.Main.Files, before.DropIns.Files...)); diff != "" {
		t.Error(diff)
	}

	n.awaitHeartbeat()
	testfiles.Must(t, os.Remove(filepath.Join(n.Root, "/etc/kubelet.d/1/x.conf")))
	n.replace("/etc/kubelet.yaml", func(draft string) error { return os.Symlink("kubelet.d/key.pem", draft) })
	n.await("the refusal of the link", func() bool { return strings.Contains(n.kubelet().Main.Problem, "symbolic link") })
	if after := n.kubelet(); len(after.Main.Files) > 0 || len(after.DropIns.Files) != 1 ||
		!after.DropIns.Modified.After(before.DropIns.Modified) {
		t.Errorf("after a link and a removal: %+v", after)
	}
}

func TestFilesThatTheKubeletStartedWithArePassedOnAfterAnEdit(t *testing.T) {
	t.Parallel()
	const socket = kubeletDir + "/pod-resources/kubelet.sock"
	n := startNode(t, testfiles.Tree{"/etc/kubelet.yaml": "first", socket: ""})
	restartAt := func(at time.Time) {
		testfiles.Must(t, os.Chtimes(filepath.Join(n.Root, socket), at, at))
		n.await("the kubelet's start", func() bool { return n.kubelet().Started.Equal(at) })
	}
	later := time.Now().Add(time.Hour)
	restartAt(later)
	n.replace("/etc/kubelet.yaml", func(draft string) error { return os.WriteFile(draft, []byte("second"), 0o600) })
	n.await("the edit", func() bool { return string(n.kubelet().Main.Files[0].Content) == "second" })
	if atStart := n.kubelet().AtStart; atStart == nil || string(atStart.Main.Files[0].Content) != "first" {
		t.Errorf("after the edit: %+v", atStart)
	}
	restartAt(later.Add(time.Hour))
	if atStart := n.kubelet().AtStart; atStart != nil {
		t.Errorf("after the next start: %+v", atStart)
	}
}
