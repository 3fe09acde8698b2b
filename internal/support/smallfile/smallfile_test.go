package smallfile

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestReadKeepsToItsLimit(t *testing.T) {
	dir := testfiles.Tree{"full": strings.Repeat("x", Limit), "over": strings.Repeat("x", Limit+1)}.Write(t)
	if content, err := Read(filepath.Join(dir, "full")); err != nil || len(content) != Limit {
		t.Errorf("%d bytes, %v", len(content), err)
	}
	_, err := Read(filepath.Join(dir, "over"))
	testfiles.Refused(t, err, "over", "limit of 4 MiB")
}

func TestReadDoesNotHangOnAFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	testfiles.Must(t, syscall.Mkfifo(path, 0o600))
	_, err := Read(path)
	testfiles.Refused(t, err, "not a regular file")
}
