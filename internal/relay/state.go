//go:build linux

package relay

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxStateSize is the most that the exporter reads of a state file.
const maxStateSize = 64 << 20

// stateFile is one of the kubelet's state files.
type stateFile struct {
	// dir is its directory on the node, and copy is its path in the volume.
	dir, copy string
	// copied is the version of the original that the copy equals, or nil.
	copied fs.FileInfo
	// err is why the copy is out of date.
	err error
}

func (s *stateFile) name() string { return filepath.Base(s.copy) }

// update makes the copy equal the original, and tells whether that changed it. If it fails, the old copy stays.
func (s *stateFile) update(node nodeFiles, out *output) (changed bool) {
	original, info, err := node.open(filepath.Join(s.dir, s.name()), maxStateSize)
	if errors.Is(err, fs.ErrNotExist) {
		s.copied = nil
		changed, s.err = out.remove(s.copy)
		return changed
	}
	s.err = err
	if err != nil {
		return false
	}
	defer original.Close()
	// A file system may give a new file the inode and even the timestamp of one that it has just removed.
	// So this shortcut is only for the heartbeat: an event forgets the version first.
	if s.copied != nil && os.SameFile(s.copied, info) && s.copied.ModTime().Equal(info.ModTime()) && s.copied.Size() == info.Size() {
		return false
	}
	s.copied = nil
	changed, s.err = out.replace(s.copy, io.NewSectionReader(original, 0, info.Size()), info.ModTime())
	if s.err == nil {
		s.copied = info
	}
	return changed
}
