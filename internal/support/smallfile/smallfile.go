// Package smallfile reads and writes whole files of bounded size.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Limit is the most that a configuration, state or sysfs file may hold.
const Limit = 4 << 20

// Read returns the content of a regular file of at most Limit bytes.
func Read(path string) ([]byte, error) {
	return ReadUpTo(path, Limit)
}

// ReadUpTo is Read with another limit, a whole number of MiB.
func ReadUpTo(path string, limit int64) ([]byte, error) {
	// Opening a FIFO would block for good.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// sysfs and procfs do not tell a file's true size, so count what comes.
	return ReadAll(file, path, limit)
}

// ReadAll reads a stream of at most limit bytes. Its refusal calls the stream by name.
func ReadAll(stream io.Reader, name string, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(stream, limit+1))
	if err == nil && int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return content, err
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
