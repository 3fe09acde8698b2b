//go:build linux

package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
)

const (
	// maxConfigSize bounds the main file, and all the drop-ins together.
	maxConfigSize = 4 << 20
	// searchAgainAfter spaces the searches for a kubelet that was not found, since each one visits every process.
	searchAgainAfter = time.Minute
)

// setupCopy is what was last passed on about the kubelet's setup.
type setupCopy struct {
	volume.Kubelet
	// searched is when the processes were last searched for the kubelet.
	searched time.Time
}

// copySetup passes on the kubelet's flags and configuration files. They go into one file, so that the exporter sees
// them as of one moment and can name them by the node's paths.
func (r *relay) copySetup() error {
	var started time.Time
	if info, err := os.Lstat(r.node.mounted(r.socket())); err == nil {
		started = info.ModTime()
	}
	s := &r.setup
	if s.searched.IsZero() || !started.Equal(s.Started) || s.FlagsProblem != "" && time.Since(s.searched) > searchAgainAfter {
		flags, err := r.node.kubeletFlags(r.ProcDir)
		s.Flags, s.FlagsProblem, s.searched = flags, problemText(err), time.Now()
	}
	s.Dir, s.DevicePluginsDir, s.Started = r.KubeletDir, r.DevicePluginsDir, started
	s.Main, s.DropIns = readConfig(r.ConfigFile, r.node.addFile), readConfig(r.ConfigDir, r.node.addDropIns)

	content, err := json.Marshal(s.Kubelet)
	if err == nil {
		_, err = r.out.replace(volume.KubeletFile, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), time.Now())
	}
	return err
}

func problemText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func readConfig(path string, add func(*volume.Config, string) error) volume.Config {
	config := volume.Config{Path: path}
	if path == "" {
		return config
	}
	err := add(&config, path)
	if err != nil {
		config.Files = nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		config.Problem = problemText(err)
	}
	return config
}

func (n nodeFiles) addFile(config *volume.Config, path string) error {
	file, info, err := n.open(path, maxConfigSize)
	if err != nil {
		return err
	}
	defer file.Close()
	total := info.Size()
	for _, other := range config.Files {
		total += int64(len(other.Content))
	}
	if total > maxConfigSize {
		return fmt.Errorf("the files in %s are larger than the limit of %d MiB", config.Path, maxConfigSize>>20)
	}
	content, err := io.ReadAll(io.LimitReader(file, info.Size()))
	config.Files = append(config.Files, volume.File{Path: path, Content: content})
	noteChange(config, info)
	return err
}

// addDropIns takes the files that the kubelet does: *.conf, at any depth, in lexical order.
func (n nodeFiles) addDropIns(config *volume.Config, dir string) error {
	return fs.WalkDir(os.DirFS(n.mounted(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("drop-in directory %s: %w", dir, err)
		case entry.IsDir():
			// The removal of a drop-in shows only here.
			info, err := entry.Info()
			if err == nil {
				noteChange(config, info)
			}
			return err
		case filepath.Ext(name) == ".conf":
			return n.addFile(config, filepath.Join(dir, name))
		}
		return nil
	})
}

// noteChange goes by the inode's change time, since a file that is moved into place keeps its modification time.
func noteChange(config *volume.Config, info fs.FileInfo) {
	if changed := time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()); changed.After(config.Modified) {
		config.Modified = changed
	}
}
