package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestTouchLostToAnInotifyOverflowIsStillHeard(t *testing.T) {
	t.Parallel()
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	queueSize, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(t, err)
	n, d := startedNode(t, "--max-events-per-second=20")
	// The kubelet's drafts share the touch's queue and wake nothing. The kernel folds equal neighbours, so two take turns.
	noise := [2]string{writeFile(t, filepath.Join(n.Kubelet.Dir, ".a"), ""), writeFile(t, filepath.Join(n.Kubelet.Dir, ".b"), "")}

	must(t, syscall.Kill(d.PID(), syscall.SIGSTOP))
	for i := range 2 * queueSize {
		must(t, os.Chmod(noise[i%2], 0o600))
	}
	next := n.objects.Len()
	must(t, n.Touch())
	must(t, syscall.Kill(d.PID(), syscall.SIGCONT))
	n.awaitFrom(next, "the acknowledgement of the lost touch", anyVersion)
	n.touchAndAwait()
}
