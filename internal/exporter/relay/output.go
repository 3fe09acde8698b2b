//go:build linux

package relay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

const (
	devicePluginsDir = "device-plugins"
	// draftFile is where a copy is written before it is renamed into place. The exporter does not watch that directory, so
	// it gets one event for each copy.
	draftFile = volume.PrivateDir + "/draft"
)

// output writes the volume.
type output struct {
	dir       string
	heartbeat *os.File
	// problem is the text that the heartbeat holds.
	problem string
}

func openOutput(dir string) (*output, error) {
	o := &output{dir: dir}
	for _, name := range []string{volume.PrivateDir, devicePluginsDir} {
		if err := os.MkdirAll(o.path(name), 0o700); err != nil {
			return nil, err
		}
	}
	var err error
	o.heartbeat, err = os.Create(o.path(volume.HeartbeatFile))
	return o, err
}

func (o *output) close() { o.heartbeat.Close() }

func (o *output) path(name string) string { return filepath.Join(o.dir, name) }

// lock takes the lock by which the exporter knows that the relay runs. It is held until close.
func (o *output) lock() error {
	return os.NewSyscallError("flock", unix.Flock(int(o.heartbeat.Fd()), unix.LOCK_EX))
}

// beat rewrites the heartbeat in place, since the lock belongs to the file.
func (o *output) beat(problem string, began time.Time) error {
	// A write moves the file's time to now, so there is one only if the text changes.
	if problem != o.problem {
		if err := os.WriteFile(o.heartbeat.Name(), []byte(problem), 0o600); err != nil {
			return err
		}
		o.problem = problem
	}
	return os.Chtimes(o.heartbeat.Name(), began, began)
}

// signal causes one file event for the exporter, which then scans the node.
func (o *output) signal() error {
	return o.replace(volume.EventFile, strings.NewReader(""))
}

func (o *output) remove(name string) error {
	if err := os.Remove(o.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// replace gives a file new content by a rename.
func (o *output) replace(name string, content io.Reader) error {
	draft, err := os.OpenFile(o.path(draftFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, content)
	if err := cmp.Or(err, draft.Close()); err != nil {
		// Remove the partial copy, because the volume is in memory.
		return errors.Join(fmt.Errorf("copy %s: %w", name, err), o.remove(draftFile))
	}
	return os.Rename(draft.Name(), o.path(name))
}
