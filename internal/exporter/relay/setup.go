//go:build linux

package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

// searchAgainAfter is the time between two searches for a kubelet that was not found. Each one reads all of /proc.
const searchAgainAfter = time.Minute

// setupCopy is what the relay last passed on about the kubelet's flags and configuration files.
type setupCopy struct {
	volume.Kubelet
	// searched is when the processes were last searched for the kubelet.
	searched time.Time
	// firstSeen has the files as the running kubelet found them. It is nil if the relay started after they were edited.
	firstSeen *volume.ConfigFiles
	written   []byte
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
	if !started.Equal(s.Started) {
		s.firstSeen = nil
	}
	s.Dir, s.DevicePluginsDir, s.Started = r.KubeletDir, r.DevicePluginsDir, started
	reader := volume.ConfigReader{Root: r.Root, ReadFile: r.node.readConfigFile}
	s.Main = readConfig(r.ConfigFile, reader.Main)
	s.DropIns = readConfig(r.ConfigDir, reader.DropIns)
	s.noteEdit()

	content, err := json.Marshal(s.Kubelet)
	if err != nil || bytes.Equal(content, s.written) {
		return err
	}
	if err := r.out.replace(volume.KubeletFile, bytes.NewReader(content)); err != nil {
		return err
	}
	s.written = content
	return r.out.signal()
}

// noteEdit remembers the files that the kubelet started with, and passes them on once they have been edited.
// Only the relay can do that: a command such as preflight starts after the edit, when the old files are gone.
func (s *setupCopy) noteEdit() {
	if s.firstSeen == nil && !s.Main.Modified.After(s.Started) && !s.DropIns.Modified.After(s.Started) {
		s.firstSeen = new(s.ConfigFiles)
	}
	s.AtStart = nil
	if s.firstSeen != nil && !reflect.DeepEqual(*s.firstSeen, s.ConfigFiles) {
		s.AtStart = s.firstSeen
	}
}

func problemText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// readConfig returns no files, and no problem, for a path that is empty or does not exist.
func readConfig(path string, read func(string) (volume.Config, error)) volume.Config {
	if path == "" {
		return volume.Config{}
	}
	config, err := read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		config.Problem = problemText(err)
	}
	return config
}

func (n nodeFiles) readConfigFile(path string) ([]byte, error) {
	file, info, err := n.open(path, volume.MaxConfigSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, info.Size()))
}
