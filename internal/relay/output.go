//go:build linux

package relay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
)

const (
	devicePluginsDir = "device-plugins"
	// draftFile is outside the directories that the exporter watches, which then see one event for each copy.
	draftFile = volume.PrivateDir + "/draft"
)

// output writes the volume. Files pass through fixed buffers, so that a large one costs the process no memory.
type output struct {
	dir       string
	heartbeat *os.File
	// problem is the text that the heartbeat holds.
	problem      string
	ours, theirs [32 << 10]byte
}

func openOutput(dir string) (*output, error) {
	o := &output{dir: dir}
	for _, name := range []string{volume.PrivateDir, devicePluginsDir} {
		if err := os.MkdirAll(o.path(name), 0o700); err != nil {
			return nil, err
		}
	}
	var err error
	o.heartbeat, err = os.OpenFile(o.path(volume.HeartbeatFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	return o, err
}

func (o *output) close() { o.heartbeat.Close() }

func (o *output) path(name string) string { return filepath.Join(o.dir, name) }

// lock shows that the relay runs, until close.
func (o *output) lock() error {
	return os.NewSyscallError("flock", unix.Flock(int(o.heartbeat.Fd()), unix.LOCK_EX))
}

// beat rewrites the heartbeat in place, since the lock belongs to the file.
func (o *output) beat(problem string, began time.Time) error {
	// A write moves the file's time to now, so there is one only if the text changes.
	if problem != o.problem {
		_, err := o.heartbeat.WriteAt([]byte(problem), 0)
		if err := cmp.Or(err, o.heartbeat.Truncate(int64(len(problem)))); err != nil {
			return err
		}
		o.problem = problem
	}
	return os.Chtimes(o.heartbeat.Name(), began, began)
}

// signal gives the exporter one event.
func (o *output) signal() error {
	draft := o.path(draftFile)
	return cmp.Or(os.WriteFile(draft, nil, 0o600), os.Rename(draft, o.path(volume.EventFile)))
}

// remove tells whether there was a file to remove.
func (o *output) remove(name string) (bool, error) {
	err := os.Remove(o.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// replace gives a file new content by a rename, unless it has that content. It tells whether it did.
func (o *output) replace(name string, content *io.SectionReader, modified time.Time) (bool, error) {
	if o.holds(name, content) {
		return false, nil
	}
	draft := o.path(draftFile)
	err := o.write(draft, content, modified)
	if err == nil {
		err = unix.Rename(draft, o.path(name))
	}
	if err != nil {
		// It would only take up the volume's memory.
		_ = os.Remove(draft)
		return false, fmt.Errorf("copy %s: %w", name, err)
	}
	return true, nil
}

func (o *output) holds(name string, content *io.SectionReader) bool {
	// Most changes change the size too, which saves opening the file.
	if info, err := os.Stat(o.path(name)); err != nil || info.Size() != content.Size() {
		return false
	}
	file, err := os.Open(o.path(name))
	if err != nil {
		return false
	}
	defer file.Close()
	for offset := int64(0); offset < content.Size(); offset += int64(len(o.ours)) {
		size := min(int64(len(o.ours)), content.Size()-offset)
		_, ourErr := file.ReadAt(o.ours[:size], offset)
		_, theirErr := content.ReadAt(o.theirs[:size], offset)
		if ourErr != nil || theirErr != nil || !bytes.Equal(o.ours[:size], o.theirs[:size]) {
			return false
		}
	}
	return true
}

func (o *output) write(path string, content io.Reader, modified time.Time) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides the file's ReadFrom, which would allocate a buffer of its own.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, o.theirs[:])
	return cmp.Or(err, file.Close(), os.Chtimes(path, modified, modified))
}
