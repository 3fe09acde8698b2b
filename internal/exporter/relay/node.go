//go:build linux

package relay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errLink = errors.New("it is a symbolic link, which the relay does not follow")

// nodeFiles opens the node's files, which are mounted under root. Its arguments and errors have the node's paths.
type nodeFiles struct{ root string }

func (n nodeFiles) mounted(path string) string { return filepath.Join(n.root, path) }

// open opens a regular file of at most limit bytes. Neither the file nor its directory may be a symbolic link, even
// to a place inside the kubelet's directory, since that is where the Secrets are.
func (n nodeFiles) open(path string, limit int64) (*os.File, fs.FileInfo, error) {
	fd, err := openNoFollow(n.mounted(path))
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		err = fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

func openNoFollow(path string) (int, error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(dir)
	// Without O_NONBLOCK, opening a FIFO would block for good.
	fd, err := unix.Openat(dir, filepath.Base(path), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ELOOP) {
		err = errLink
	}
	return fd, err
}
