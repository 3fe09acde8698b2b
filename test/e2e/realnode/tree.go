package realnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// tree is a directory that becomes one of the guest's file systems. It gathers errors, for one check at the end.
type tree struct {
	dir string
	err error
}

func (t *tree) check(err error) { t.err = errors.Join(t.err, err) }

// path returns the host's name for a file in the tree, whose directory then exists.
func (t *tree) path(name string) string {
	path := filepath.Join(t.dir, name)
	t.check(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (t *tree) write(name string, data []byte) { t.check(os.WriteFile(t.path(name), data, 0o755)) }

func (t *tree) copy(name, source string) {
	data, err := os.ReadFile(source)
	t.check(err)
	t.write(name, data)
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// install copies a host program into dir, and the libraries that it loads to where the host has them.
func (t *tree) install(ctx context.Context, dir, program string) {
	source, err := exec.LookPath(program)
	if err != nil {
		t.check(err)
		return
	}
	t.copy(filepath.Join(dir, filepath.Base(source)), source)
	libraries, _ := exec.CommandContext(ctx, "ldd", source).Output() // It fails for a static program.
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		t.copy(match[1], match[1])
	}
}

// pack runs a command in the tree, if the tree is whole.
func (t *tree) pack(cmd *exec.Cmd) error {
	if t.err != nil {
		return t.err
	}
	cmd.Dir = t.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return os.RemoveAll(t.dir)
}
