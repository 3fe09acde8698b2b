//go:build linux

// Package relay copies a fixed list of the kubelet's files into a volume, as they change. Start at Run.
//
// The kubelet replaces its state files by rename, so only a mount of their directory can follow them, and that directory
// holds every pod's Secrets. The relay has that mount so that the exporter, with its API token and its open ports, does
// not need it. It runs on every node, so it imports as little as it can.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

// Options name what is copied, and where to.
type Options struct {
	// Out is the volume.
	Out string
	// Root is where the node's paths are mounted. All the paths below are the node's.
	Root string

	KubeletDir, DevicePluginsDir string
	// ConfigFile, ConfigDir and ProcDir may be empty.
	ConfigFile, ConfigDir, ProcDir string
}

// relay is the state of Run's loop.
type relay struct {
	Options
	log    *slog.Logger
	node   nodeFiles
	out    *output
	events *fsnotify.Watcher
	states []*stateFile
	setup  setupCopy
	// dirs has the directories as they were when the relay started.
	dirs map[string]fs.FileInfo
}

// Run copies until ctx ends. It fails if inotify or the volume cannot be used at all, or if only a restart can help.
func Run(ctx context.Context, options Options, log *slog.Logger) error {
	out, err := openOutput(options.Out)
	if err != nil {
		return err
	}
	defer out.close()
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("start inotify (see the node's fs.inotify.max_user_instances): %w", err)
	}
	defer events.Close()

	r := &relay{Options: options, log: log, node: nodeFiles{options.Root}, out: out, events: events, states: []*stateFile{
		// This is the order in which the kubelet writes them when it admits a pod.
		{path: options.DevicePluginsDir + "/kubelet_internal_checkpoint", copy: devicePluginsDir + "/kubelet_internal_checkpoint"},
		{path: options.KubeletDir + "/cpu_manager_state", copy: "cpu_manager_state"},
		{path: options.KubeletDir + "/memory_manager_state", copy: "memory_manager_state"},
	}}
	r.dirs = r.statDirs()
	if err := r.heartbeat(); err != nil {
		return err
	}
	// The exporter trusts the copies once the lock is held, so the lock is taken only after the first copy.
	if err := errors.Join(out.lock(), out.signal()); err != nil {
		return err
	}
	log.Info("relaying", "kubeletDir", r.KubeletDir, "out", r.Out)
	beats := time.Tick(volume.HeartbeatInterval)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case event := <-events.Events:
			err = r.handle(event)
		case <-events.Errors:
			// inotify has lost events, so look at everything again.
			err = errors.Join(r.heartbeat(), out.signal())
		case <-beats:
			err = r.heartbeat()
		}
	}
	return err
}

// heartbeat looks at everything, which also makes up for a lost event and retries what failed.
// It then tells the exporter what keeps the copies from being current, if anything does.
func (r *relay) heartbeat() error {
	began := time.Now()
	if err := r.checkDirs(); err != nil {
		return err
	}
	problems := r.watch()
	for _, state := range r.states {
		problems = append(problems, state.update(r.node, r.out))
	}
	if err := r.copySetup(); err != nil {
		return err
	}
	problem := problemText(errors.Join(problems...))
	if problem != r.out.problem && problem != "" {
		r.log.Warn("the copies are out of date", "cause", problem)
	} else if problem != r.out.problem {
		r.log.Info("the copies are current again")
	}
	return r.out.beat(problem, began)
}

// watch follows the directories that are there now. Only the kubelet's own has to exist.
func (r *relay) watch() (problems []error) {
	for _, dir := range []string{r.KubeletDir, r.DevicePluginsDir, filepath.Join(r.KubeletDir, "pods"), filepath.Dir(r.socket())} {
		if err := r.events.Add(r.node.mounted(dir)); err != nil && (dir == r.KubeletDir || !errors.Is(err, fs.ErrNotExist)) {
			problems = append(problems, fmt.Errorf("watch %s: %w", dir, err))
		}
	}
	return problems
}

func (r *relay) socket() string {
	return filepath.Join(r.KubeletDir, "pod-resources", "kubelet.sock")
}

// handle passes on one change.
func (r *relay) handle(event fsnotify.Event) error {
	for _, state := range r.states {
		if event.Name != r.node.mounted(state.path) {
			continue
		}
		// A file system may give a new file the inode and even the timestamp of one that it has just removed.
		state.copied = nil
		if state.update(r.node, r.out) == nil {
			return nil
		}
		return errors.Join(r.heartbeat(), r.out.signal())
	}
	switch {
	// The kubelet is about to rename this file.
	case strings.HasPrefix(filepath.Base(event.Name), "."):
		return nil
	// The kubelet has restarted, perhaps with other flags.
	case event.Name == r.node.mounted(r.socket()):
		return r.heartbeat()
	}
	return r.out.signal()
}
