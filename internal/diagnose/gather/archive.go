package gather

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"strings"
	"sync"
	"time"
)

// archive is a gzipped tar file. It is safe for concurrent use.
type archive struct {
	onFile func(name string, err error)
	dir    string

	mutex      sync.Mutex
	compressed *gzip.Writer
	files      *tar.Writer
	// gaps has a line for each file that could not be had.
	gaps     []string
	writeErr error
}

func newArchive(out io.Writer, dir string, onFile func(name string, err error)) *archive {
	compressed := gzip.NewWriter(out)
	return &archive{onFile: onFile, dir: dir, compressed: compressed, files: tar.NewWriter(compressed)}
}

// add stores what fetch returns, or notes why it failed.
func (a *archive) add(name string, fetch func() ([]byte, error)) {
	content, err := fetch()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.onFile(name, err)
	if err != nil {
		a.gaps = append(a.gaps, name+": "+err.Error())
		return
	}
	a.write(name, content)
}

func (a *archive) write(name string, content []byte) {
	// Names come from the cluster, and none may lead out of the directory.
	header := &tar.Header{Name: a.dir + path.Clean("/"+name), Size: int64(len(content)), Mode: 0o600, ModTime: time.Now()}
	err := a.files.WriteHeader(header)
	if err == nil {
		_, err = a.files.Write(content)
	}
	a.writeErr = cmp.Or(a.writeErr, err)
}

func (a *archive) close() error {
	if len(a.gaps) > 0 {
		a.write("missing.txt", []byte(strings.Join(a.gaps, "\n")+"\n"))
	}
	return errors.Join(a.writeErr, a.files.Close(), a.compressed.Close())
}
