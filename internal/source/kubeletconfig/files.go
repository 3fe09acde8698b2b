// Package kubeletconfig finds the kubelet's resource manager policies.
package kubeletconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

// Files names the kubelet's configuration on disk.
type Files struct {
	// Main is the file of the kubelet's --config, or a saved /configz reply. A directory counts as DropIns.
	Main string
	// MainOptional lets the drop-ins stand alone, as on k3s.
	MainOptional bool
	// DropIns is the kubelet's --config-dir. If empty, it is Main + ".d" where that exists.
	DropIns string
}

// Read merges the files as the kubelet does.
func (f Files) Read() (node.Policy, error) {
	paths, err := f.paths()
	if err != nil {
		return node.Policy{}, err
	}
	config, blank := newMerged(), true
	for _, path := range paths {
		documents, err := yamlfile.Read(path)
		if err != nil {
			return node.Policy{}, err
		}
		if err := config.apply(path, documents); err != nil {
			return node.Policy{}, err
		}
		blank = blank && len(documents) == 0
	}
	source := strings.Join(paths, ", ")
	// The kubelet refuses an empty file, so this one is being rewritten or is not the kubelet's.
	if blank {
		return node.Policy{}, fmt.Errorf("%s is empty", source)
	}
	return config.policy(source)
}

// paths lists the files in the order that they apply in.
func (f Files) paths() ([]string, error) {
	info, mainErr := os.Stat(f.Main)
	dir, paths := f.DropIns, []string{f.Main}
	switch {
	case mainErr == nil && info.IsDir() && dir == "":
		dir, paths = f.Main, nil
	case errors.Is(mainErr, fs.ErrNotExist) && (f.MainOptional || dir == ""):
		paths = nil
	}
	if dir == "" {
		dir = f.Main + ".d"
		if _, err := os.Stat(dir); err != nil {
			return paths, mainErr
		}
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) == ".conf" {
			paths = append(paths, filepath.Join(dir, path))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("drop-in directory %s: %w", dir, err)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("drop-in directory %s has no *.conf file: %w", dir, fs.ErrNotExist)
	}
	return paths, nil
}
