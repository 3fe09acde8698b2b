//go:build linux

package relay

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// maxStateSize is the most that the exporter reads of a state file.
const maxStateSize = 64 << 20

// stateFile is one of the kubelet's state files.
type stateFile struct {
	// path is the original's on the node, and copy is the one in the volume.
	path, copy string
	// copied is the version of the original that the copy equals, or nil.
	copied fs.FileInfo
}

// update makes the copy equal the original. If that fails, the old copy stays.
func (s *stateFile) update(node nodeFiles, out *output) error {
	copied := s.copied
	s.copied = nil
	original, info, err := node.open(s.path, maxStateSize)
	if errors.Is(err, fs.ErrNotExist) {
		return out.remove(s.copy)
	}
	if err != nil {
		return err
	}
	defer original.Close()
	isCopied := copied != nil && os.SameFile(copied, info) && copied.ModTime().Equal(info.ModTime()) && copied.Size() == info.Size()
	if !isCopied {
		if err := out.replace(s.copy, io.LimitReader(original, info.Size())); err != nil {
			return err
		}
	}
	s.copied = info
	return nil
}
