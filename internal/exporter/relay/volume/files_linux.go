package volume

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// isLocked tells whether another process has locked the file. It does not block.
func isLocked(file *os.File) (bool, error) {
	err := unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

// changedAt returns the inode's change time, since a file that is moved into place keeps its modification time.
// It is zero for a file that is not there.
func changedAt(path string) time.Time {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return time.Time{}
	}
	return time.Unix(info.Ctim.Unix())
}
