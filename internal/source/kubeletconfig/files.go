// Package kubeletconfig finds the kubelet's resource manager policies.
package kubeletconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"time"

	"golang.org/x/sys/unix"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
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

// Found is the policy that the kubelet would have if it started now.
type Found struct {
	Policy node.Policy
	// Modified is the latest change to the files that it comes from.
	Modified time.Time
	// Doubt is set where the kubelet may have other sources than those that were read.
	Doubt *Doubt
}

// Doubt is a reason why the kubelet may run with another policy than the one that is published.
type Doubt struct{ Reason, Remedy string }

func (d *Doubt) Error() string { return d.Reason }

// Read merges the files as the kubelet does. With an error, Modified is still set as far as it is known.
func (f Files) Read() (found Found, err error) {
	paths, dirs, err := f.paths()
	// The removal of a drop-in shows only in its directory's time.
	for _, path := range slices.Concat(paths, dirs) {
		// A file that is moved into place keeps its modification time, so this is the inode's change time.
		if info := new(unix.Stat_t); unix.Stat(path, info) == nil {
			found.Modified = later(found.Modified, time.Unix(info.Ctim.Unix()))
		}
	}
	if err != nil {
		return found, err
	}
	files := make([]volume.File, len(paths))
	for i, path := range paths {
		files[i].Path = path
		if files[i].Content, err = smallfile.Read(path); err != nil {
			return found, err
		}
	}
	found.Policy, err = mergeAll(files, nil)
	return found, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// mergeAll lays each file over those before it, and the flags over them all.
func mergeAll(files []volume.File, flags []volume.Flag) (node.Policy, error) {
	config, blank := newMerged(), len(files) > 0
	var sources []string
	for _, file := range files {
		documents, err := yamlfile.Parse(file.Content)
		if err != nil {
			return node.Policy{}, fmt.Errorf("%s: %w", file.Path, err)
		}
		if err := config.apply(file.Path, documents); err != nil {
			return node.Policy{}, err
		}
		sources, blank = append(sources, file.Path), blank && len(documents) == 0
	}
	// The kubelet refuses an empty file, so this one is being rewritten or is not the kubelet's.
	if blank {
		return node.Policy{}, fmt.Errorf("%s is empty", strings.Join(sources, ", "))
	}
	if config.applyFlags(flags) || len(files) == 0 {
		sources = append(sources, flagsSource)
	}
	return config.policy(strings.Join(sources, ", "))
}

// paths lists the files in the order that they apply in, and the drop-in directories.
func (f Files) paths() (paths, dirs []string, err error) {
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
			return paths, nil, mainErr
		}
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, path))
		} else if err == nil && filepath.Ext(path) == ".conf" {
			paths = append(paths, filepath.Join(dir, path))
		}
		return err
	})
	if err != nil {
		return nil, dirs, fmt.Errorf("drop-in directory %s: %w", dir, err)
	}
	if len(paths) == 0 {
		return nil, dirs, fmt.Errorf("drop-in directory %s has no *.conf file: %w", dir, fs.ErrNotExist)
	}
	return paths, dirs, nil
}
