package property

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// The relay beats once a second, and counts as stuck after five.
const (
	beatGap    = time.Second
	stuckAfter = 5 * time.Second
)

// files is the directory in which the exporter finds the state files: the kubelet's own, or the relay's volume.
type files struct {
	dir string
	// newLayout is that of 1.37 and later.
	hasStateFiles, hasRelay, newLayout bool
	// copied has the content of each file that is there.
	copied map[node.StateFile]string
	// relayStoppedAt is when the relay last died or got stuck.
	relayStoppedAt time.Time
}

func (w *world) isRelayStopped() bool {
	return w.active[relayLate] || w.active[relayDead] || w.active[relayStuck]
}

// filesAreFaulty tells that they may not show what the kubelet does.
func (w *world) filesAreFaulty() bool {
	return w.isRelayStopped() || w.active[damagedFile] || w.active[deletedFiles]
}

// copyFiles shows the exporter what the kubelet has written, as the faults leave it.
func (w *world) copyFiles() {
	if !w.hasStateFiles || w.isRelayStopped() {
		return
	}
	for _, file := range []node.StateFile{node.DeviceFile, node.CPUFile, node.MemoryFile} {
		written, err := os.ReadFile(filepath.Join(w.sim.Dir, string(file)))
		testfiles.Must(w.t, err)
		content := string(written)
		if w.active[deletedFiles] && w.warmth < readmitted {
			content = w.afterDeletion(file)
		}
		if w.newLayout && file != node.DeviceFile && content != absent {
			content = fmt.Sprintf(`{"data":%q,"dataChecksum":1}`, content)
		}
		if quarters, isDamaged := w.damage[file]; isDamaged && content != absent {
			content = content[:len(content)*quarters/4]
		}
		w.setFile(file, content)
	}
}

// absent stands for the content of a file that is not there.
const absent = "absent"

func (w *world) setFile(file node.StateFile, content string) {
	if w.copied[file] == content {
		return
	}
	w.copied[file] = content
	path := filepath.Join(w.dir, string(file))
	if content == absent {
		testfiles.Must(w.t, os.RemoveAll(path))
	} else {
		testfiles.Must(w.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)))
	}
	w.fire(notification.Kubelet)
}

// relay is its heartbeat, as the scanner sees it.
type relay struct{ *world }

func (w relay) LastBeat() (time.Time, error) {
	w.Lock()
	defer w.Unlock()
	if w.active[relayLate] || w.active[relayDead] || w.active[relayStuck] && time.Since(w.relayStoppedAt) > stuckAfter {
		return time.Time{}, errors.New("the relay is not at work")
	}
	if w.isRelayStopped() {
		return w.relayStoppedAt.Truncate(beatGap), nil
	}
	return time.Now().Truncate(beatGap), nil
}
