// Package volume describes the directory that the relay writes and the exporter reads. Start at the paths below.
//
// The state files have the same names there as in the kubelet's directory. Everything that must not wake the exporter is
// in a subdirectory that the exporter does not watch.
package volume

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Paths within the volume.
const (
	// EventFile is empty, and is replaced when the kubelet changes something that is not copied.
	EventFile = "last-event"
	// PrivateDir holds the files below.
	PrivateDir = ".relay"
	// HeartbeatFile is locked while the relay runs. Its time is when the relay last began to look at every file.
	// It is empty unless a state file could not be copied, and then holds the reason.
	HeartbeatFile = PrivateDir + "/heartbeat"
	// KubeletFile holds a Kubelet, as JSON.
	KubeletFile = PrivateDir + "/kubelet.json"
)

const (
	// HeartbeatInterval is how often the relay shows that it works.
	HeartbeatInterval = time.Second
	// stuckAfter is several heartbeats, because on a busy node the relay may have to wait for a CPU.
	stuckAfter = 5 * HeartbeatInterval
	// maxProblem bounds the text that is read from the heartbeat.
	maxProblem = 4096
)

// The ways in which a relay stops working.
var (
	ErrNotRunning = errors.New("the relay is not running")
	ErrStuck      = fmt.Errorf("the relay has done nothing for more than %s", stuckAfter)
)

// Relay is the directory of a relay's copies.
type Relay string

// Check returns why the copies may be out of date, or nil. It does not block.
func (r Relay) Check() error {
	_, err := r.LastBeat()
	return err
}

// LastBeat is Check, and also returns a time by which the copies have all that the kubelet had written.
func (r Relay) LastBeat() (time.Time, error) {
	heartbeat, err := os.Open(filepath.Join(string(r), HeartbeatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, ErrNotRunning
	} else if err != nil {
		return time.Time{}, err
	}
	defer heartbeat.Close()
	// The kernel drops the relay's lock when it dies, so a death shows at once.
	isHeld, err := isLocked(heartbeat)
	if err != nil {
		return time.Time{}, fmt.Errorf("test the relay's lock: %w", err)
	}
	if !isHeld {
		return time.Time{}, ErrNotRunning
	}
	info, err := heartbeat.Stat()
	switch {
	case err != nil:
		return time.Time{}, err
	case time.Since(info.ModTime()).Abs() > stuckAfter:
		return time.Time{}, ErrStuck
	case info.Size() == 0:
		return info.ModTime(), nil
	}
	problem, err := io.ReadAll(io.LimitReader(heartbeat, maxProblem))
	if err != nil || len(problem) == 0 {
		return info.ModTime(), err
	}
	return time.Time{}, fmt.Errorf("the relay cannot follow the kubelet: %s", problem)
}
