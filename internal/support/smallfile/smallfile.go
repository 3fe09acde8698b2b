// Package smallfile reads and writes whole files of bounded size.
package smallfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Limit is the most that a configuration, state or sysfs file may hold.
const Limit = 4 << 20

// Read returns the content of a regular file of at most Limit bytes.
func Read(path string) ([]byte, error) {
	return ReadUpTo(path, Limit)
}

// ReadUpTo is Read with another limit, a whole number of MiB.
func ReadUpTo(path string, limit int64) ([]byte, error) {
	var content bytes.Buffer
	_, err := ReadInto(&content, path, limit)
	return content.Bytes(), err
}

// ReadInto is ReadUpTo for a caller that reuses its buffer. It returns when the file was modified.
func ReadInto(content *bytes.Buffer, path string, limit int64) (time.Time, error) {
	// Opening a FIFO would otherwise block for good.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return time.Time{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return time.Time{}, err
	}
	if !info.Mode().IsRegular() {
		return time.Time{}, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	content.Reset()
	content.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	// sysfs and procfs do not tell a file's true size, so count what comes.
	return info.ModTime(), readLimited(content, file, path, limit)
}

// ReadAll reads a stream of at most limit bytes. Its refusal calls the stream by name.
func ReadAll(stream io.Reader, name string, limit int64) ([]byte, error) {
	var content bytes.Buffer
	err := readLimited(&content, stream, name, limit)
	return content.Bytes(), err
}

func readLimited(content *bytes.Buffer, stream io.Reader, name string, limit int64) error {
	size, err := content.ReadFrom(io.LimitReader(stream, limit+1))
	if err == nil && size > limit {
		return fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return err
}

// Replace writes a file so that a reader sees the old content or the new, never a part.
func Replace(path string, content []byte) error {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
		return err
	}
	draft := filepath.Join(dir, "."+name+".tmp")
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
