//go:build linux

package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

// searchAgainAfter spaces the searches for a kubelet that was not found, since each one visits every process.
const searchAgainAfter = time.Minute

// setupCopy is what was last passed on about the kubelet's setup.
type setupCopy struct {
	volume.Kubelet
	// searched is when the processes were last searched for the kubelet.
	searched time.Time
	written  []byte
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
	reader := volume.ConfigReader{Root: r.Root, ReadFile: r.node.readConfigFile}
	s.Main = readConfig(r.ConfigFile, reader.Main)
	s.DropIns = readConfig(r.ConfigDir, reader.DropIns)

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

func problemText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// readConfig takes a path that is empty, or does not exist, as no files.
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
