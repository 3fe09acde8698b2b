package volume

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// MaxConfigSize bounds the main file, and all the drop-ins together.
const MaxConfigSize = 4 << 20

// ConfigReader reads the kubelet's configuration files, for the relay and for an exporter that has none.
// Its arguments and results have the node's paths. With an error, a result has only Path and Modified.
type ConfigReader struct {
	// Root is where the node's paths are mounted.
	Root     string
	ReadFile func(path string) ([]byte, error)
}

// Main reads the file of the kubelet's --config.
func (r ConfigReader) Main(path string) (Config, error) {
	config := Config{Path: path}
	err := r.add(&config, path)
	return config, err
}

// DropIns reads the files of the kubelet's --config-dir as the kubelet does: *.conf, at any depth, in lexical order.
func (r ConfigReader) DropIns(dir string) (Config, error) {
	config := Config{Path: dir}
	err := fs.WalkDir(os.DirFS(filepath.Join(r.Root, dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("drop-in directory %s: %w", dir, err)
		case entry.IsDir():
			// The removal of a drop-in shows only in its directory's time.
			r.noteChange(&config, filepath.Join(dir, name))
		case filepath.Ext(name) == ".conf":
			return r.add(&config, filepath.Join(dir, name))
		}
		return nil
	})
	if err != nil {
		config.Files = nil
	}
	return config, err
}

func (r ConfigReader) add(config *Config, path string) error {
	content, err := r.ReadFile(path)
	r.noteChange(config, path)
	if err != nil {
		return err
	}
	total := len(content)
	for _, other := range config.Files {
		total += len(other.Content)
	}
	if total > MaxConfigSize {
		return fmt.Errorf("the files in %s are larger than the limit of %d MiB", config.Path, MaxConfigSize>>20)
	}
	config.Files = append(config.Files, File{Path: path, Content: content})
	return nil
}

func (r ConfigReader) noteChange(config *Config, path string) {
	if changed := changedAt(filepath.Join(r.Root, path)); changed.After(config.Modified) {
		config.Modified = changed
	}
}
