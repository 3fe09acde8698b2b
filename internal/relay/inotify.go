//go:build linux

package relay

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// watcher is inotify without fsnotify, whose goroutine and channel would add a hand-off to every change.
type watcher struct {
	file   *os.File
	dirs   map[int32]string
	buffer [16 << 10]byte
}

// event is a change to an entry of a watched directory. After an overflow it has a mask only.
type event struct {
	dir, name string
	mask      uint32
}

// isDraft tells whether this is a file that the kubelet is about to rename.
func (e event) isDraft() bool { return strings.HasPrefix(e.name, ".") }

func newWatcher() (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("start inotify (see the node's fs.inotify.max_user_instances): %w", err)
	}
	return &watcher{file: os.NewFile(uintptr(fd), "inotify"), dirs: map[int32]string{}}, nil
}

func (w *watcher) close() { w.file.Close() }

// add watches the directory at path, and reports its events under the name dir. Adding it again changes nothing.
func (w *watcher) add(path, dir string) error {
	const mask = unix.IN_CREATE | unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	conn, err := w.file.SyscallConn()
	if err != nil {
		return err
	}
	var id int
	if closed := conn.Control(func(fd uintptr) { id, err = unix.InotifyAddWatch(int(fd), path, mask) }); closed != nil {
		return closed
	}
	if err == nil {
		w.dirs[int32(id)] = dir
	}
	return err
}

// read waits for events, and returns all that are queued.
func (w *watcher) read(deadline time.Time) ([]event, error) {
	if err := w.file.SetReadDeadline(deadline); err != nil {
		return nil, err
	}
	n, err := w.file.Read(w.buffer[:])
	var events []event
	// Each is a struct inotify_event: the watch's id, a mask, a cookie and the length of the padded name that follows.
	for rest := w.buffer[:n]; len(rest) > 0; {
		id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
		events = append(events, event{w.dirs[id], unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]), mask})
		if mask&unix.IN_IGNORED != 0 {
			delete(w.dirs, id)
		}
		rest = rest[end:]
	}
	return events, err
}
