//go:build linux

package relay

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const (
	kubeletDir = "/data/kubelet"
	pluginsDir = "/var/lib/kubelet/device-plugins"
	cpuFile    = kubeletDir + "/cpu_manager_state"
	memoryFile = kubeletDir + "/memory_manager_state"
	deviceFile = pluginsDir + "/kubelet_internal_checkpoint"
	secretFile = kubeletDir + "/pods/a/volumes/password"
	secret     = "hunter2"
	patience   = 30 * time.Second
)

// testNode is a node's files with a relay at work on them. Its kubelet's root is not the usual one, as on k0s.
type testNode struct {
	Options
	t *testing.T
	// exporter hears what the exporter would.
	exporter *fsnotify.Watcher
	stop     func()
}

func startNode(t *testing.T, files testfiles.Tree) *testNode {
	files[cpuFile], files[deviceFile], files[secretFile] = "cpu", "device", secret
	n := &testNode{t: t, Options: Options{
		Root: files.Write(t), Out: t.TempDir(), KubeletDir: kubeletDir, DevicePluginsDir: pluginsDir,
		ConfigFile: "/etc/kubelet.yaml", ConfigDir: "/etc/kubelet.d", ProcDir: "/proc",
	}}
	n.start()
	n.awaitHeartbeat()
	var err error
	n.exporter, err = fsnotify.NewWatcher()
	testfiles.Must(t, err)
	t.Cleanup(func() { n.exporter.Close() })
	testfiles.Must(t, errors.Join(n.exporter.Add(n.Out), n.exporter.Add(filepath.Join(n.Out, devicePluginsDir))))
	return n
}

func (n *testNode) start() {
	ctx, cancel := context.WithCancel(n.t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, n.Options, slog.New(slog.DiscardHandler)) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		testfiles.Must(n.t, <-done)
	})
	n.t.Cleanup(n.stop)
	n.await("the relay's start", func() bool { return !errors.Is(volume.Relay(n.Out).Check(), volume.ErrNotRunning) })
}

func (n *testNode) await(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("still waiting for %s; the relay's check says: %v", what, volume.Relay(n.Out).Check())
		}
	}
}

// replace does as the kubelet does: it has create make a dot-file, and renames that.
func (n *testNode) replace(path string, create func(draft string) error) {
	n.t.Helper()
	draft := filepath.Join(n.Root, filepath.Dir(path), ".draft")
	testfiles.Must(n.t, errors.Join(create(draft), os.Rename(draft, filepath.Join(n.Root, path))))
}

func (n *testNode) write(path, content string) {
	n.t.Helper()
	n.replace(path, func(draft string) error { return os.WriteFile(draft, []byte(content), 0o600) })
}

func (n *testNode) copyOf(file node.StateFile) string {
	content, _ := os.ReadFile(filepath.Join(n.Out, string(file)))
	return string(content)
}

// expectEvents fails unless these are the next files that the exporter hears of.
func (n *testNode) expectEvents(want ...node.StateFile) {
	n.t.Helper()
	var got []node.StateFile
	for len(got) < len(want) {
		select {
		case event := <-n.exporter.Events:
			got = append(got, node.StateFile(strings.TrimPrefix(event.Name, n.Out+"/")))
		case <-time.After(patience):
			n.t.Fatalf("got only %v, want %v", got, want)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		n.t.Error(diff)
	}
}

func (n *testNode) awaitHeartbeat() {
	n.t.Helper()
	since := time.Now()
	n.await("a heartbeat", func() bool {
		info, err := os.Stat(filepath.Join(n.Out, volume.HeartbeatFile))
		return err == nil && info.ModTime().After(since)
	})
}

func (n *testNode) expectNoSecret() {
	n.t.Helper()
	n.stop()
	testfiles.Must(n.t, filepath.WalkDir(n.Out, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
			n.t.Errorf("%s holds the secret", path)
		}
		return err
	}))
}

func TestEachChangeIsOneEventInTheKubeletsOrder(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{})
	if n.copyOf(node.CPUFile) != "cpu" || n.copyOf(node.DeviceFile) != "device" {
		t.Fatal("the relay is up before its copies are")
	}
	large := strings.Repeat("x", 100<<10)
	n.write(memoryFile, large+"1")
	n.write(deviceFile, "DEVICE")
	n.write(cpuFile, "CPU")
	n.expectEvents(node.MemoryFile, node.DeviceFile, node.CPUFile)

	// A heartbeat is no change.
	n.awaitHeartbeat()
	n.write(memoryFile, large+"2")
	n.expectEvents(node.MemoryFile)
	if n.copyOf(node.MemoryFile) != large+"2" || n.copyOf(node.CPUFile) != "CPU" || n.copyOf(node.DeviceFile) != "DEVICE" {
		t.Error("a copy differs")
	}

	testfiles.Must(t, os.Remove(filepath.Join(n.Root, cpuFile)))
	n.expectEvents(node.CPUFile)
	if n.copyOf(node.CPUFile) != "" {
		t.Error("the copy of a removed file stays")
	}
}

func TestOtherChangesAreEventsWithoutContent(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{})
	n.write(kubeletDir+"/allocated_pods_state", secret)
	n.expectEvents(volume.EventFile)
	testfiles.Must(t, os.Mkdir(filepath.Join(n.Root, kubeletDir, "pods", secret), 0o700))
	n.expectEvents(volume.EventFile)
	n.expectNoSecret()
}

func TestOnlyRegularFilesOfBoundedSizeAreCopied(t *testing.T) {
	for name, test := range map[string]struct {
		create func(draft string) error
		cause  string
	}{
		"a link to a Secret": {func(draft string) error { return os.Symlink("pods/a/volumes/password", draft) }, "symbolic link"},
		"a FIFO":             {func(draft string) error { return unix.Mkfifo(draft, 0o600) }, "not a regular file"},
		"a huge file": {func(draft string) error {
			return errors.Join(os.WriteFile(draft, nil, 0o600), os.Truncate(draft, maxStateSize+1))
		}, "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, testfiles.Tree{})
			n.replace(cpuFile, test.create)
			n.await("the refusal", func() bool { return volume.Relay(n.Out).Check() != nil })
			testfiles.Refused(t, volume.Relay(n.Out).Check(), " "+cpuFile, test.cause)
			if got := n.copyOf(node.CPUFile); got != "cpu" {
				t.Errorf("the copy became %.20q", got)
			}
			n.write(cpuFile, "mended")
			n.await("the recovery", func() bool { return volume.Relay(n.Out).Check() == nil && n.copyOf(node.CPUFile) == "mended" })
			n.expectNoSecret()
		})
	}
}

func TestALinkedDirectoryLeadsNowhere(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{"/elsewhere/kubelet_internal_checkpoint": secret})
	dir := filepath.Join(n.Root, pluginsDir)
	testfiles.Must(t, errors.Join(os.RemoveAll(dir), os.Symlink(filepath.Join(n.Root, "elsewhere"), dir)))
	n.await("the refusal", func() bool { return volume.Relay(n.Out).Check() != nil })
	n.awaitHeartbeat()
	n.expectNoSecret()
}

func TestADeadOrStuckRelayIsToldFromAQuietOne(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{})
	testfiles.Must(t, volume.Relay(n.Out).Check())
	n.stop()
	if err := volume.Relay(n.Out).Check(); !errors.Is(err, volume.ErrNotRunning) {
		t.Errorf("a dead relay gives %v", err)
	}

	stuck, err := openOutput(n.Out)
	testfiles.Must(t, err)
	defer stuck.close()
	long := time.Now().Add(-time.Minute)
	testfiles.Must(t, errors.Join(stuck.lock(), os.Chtimes(stuck.path(volume.HeartbeatFile), long, long)))
	if err := volume.Relay(n.Out).Check(); !errors.Is(err, volume.ErrStuck) {
		t.Errorf("a stuck relay gives %v", err)
	}
}

func TestHeartbeatIsNotLaterThanTheLookThatItReports(t *testing.T) {
	t.Parallel()
	n := startNode(t, testfiles.Tree{})
	// A write in place, with the file still open, brings no event. Only a heartbeat finds it.
	file, err := os.OpenFile(filepath.Join(n.Root, cpuFile), os.O_WRONLY|os.O_APPEND, 0)
	testfiles.Must(t, err)
	defer file.Close()
	_, err = file.WriteString(" and more")
	testfiles.Must(t, err)
	written := time.Now()
	n.await("a later heartbeat", func() bool {
		beat, err := volume.Relay(n.Out).LastBeat()
		return err == nil && beat.After(written)
	})
	if got := n.copyOf(node.CPUFile); got != "cpu and more" {
		t.Errorf("the copy is %q", got)
	}
}
