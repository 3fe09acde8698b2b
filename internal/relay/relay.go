//go:build linux

// Package relay copies a fixed list of the kubelet's files into a volume, as they change.
//
// The kubelet replaces its state files by rename, so only a mount of their directory can follow them, and that
// directory holds every pod's Secrets. The relay has that mount so that the exporter, with its API token and its open
// ports, does not need it. It runs on every node, so it imports only the standard library and x/sys.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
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

// relay is the state of the one loop.
type relay struct {
	Options
	log    *slog.Logger
	node   nodeFiles
	out    *output
	events *watcher
	states []*stateFile
	setup  setupCopy
	// watchErr is why some change may go unheard.
	watchErr error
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
	events, err := newWatcher()
	if err != nil {
		return err
	}
	defer events.close()
	defer context.AfterFunc(ctx, events.close)()

	r := &relay{Options: options, log: log, node: nodeFiles{options.Root}, out: out, events: events, states: []*stateFile{
		// This is the order in which the kubelet writes them when it admits a pod.
		{dir: options.DevicePluginsDir, copy: devicePluginsDir + "/kubelet_internal_checkpoint"},
		{dir: options.KubeletDir, copy: "cpu_manager_state"},
		{dir: options.KubeletDir, copy: "memory_manager_state"},
	}}
	r.dirs = r.statDirs()
	if err := r.run(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (r *relay) run() error {
	if err := r.heartbeat(); err != nil {
		return err
	}
	// The exporter trusts the copies from here on.
	if err := r.out.lock(); err != nil {
		return err
	}
	if err := r.out.signal(); err != nil {
		return err
	}
	r.log.Info("relaying", "kubeletDir", r.KubeletDir, "out", r.Out)
	next := time.Now().Add(volume.HeartbeatInterval)
	for {
		events, err := r.events.read(next)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			next = time.Now().Add(volume.HeartbeatInterval)
			err = r.heartbeat()
		} else if err == nil {
			err = r.handle(events)
		}
		if err != nil {
			return err
		}
	}
}

// heartbeat looks at everything, which also makes up for a lost event and retries what failed.
func (r *relay) heartbeat() error {
	began := time.Now()
	if err := r.checkDirs(); err != nil {
		return err
	}
	r.watchErr = r.watch()
	for _, state := range r.states {
		state.update(r.node, r.out)
	}
	if err := r.copySetup(); err != nil {
		return err
	}
	return r.report(began)
}

// watch follows the directories that are there now. Only the kubelet's own has to exist.
func (r *relay) watch() error {
	var problems []error
	for _, dir := range []string{r.KubeletDir, r.DevicePluginsDir, filepath.Join(r.KubeletDir, "pods"), filepath.Dir(r.socket())} {
		if err := r.events.add(r.node.mounted(dir), dir); err != nil && (dir == r.KubeletDir || !errors.Is(err, unix.ENOENT)) {
			problems = append(problems, fmt.Errorf("watch %s: %w", dir, err))
		}
	}
	return errors.Join(problems...)
}

func (r *relay) socket() string {
	return filepath.Join(r.KubeletDir, "pod-resources", "kubelet.sock")
}

// handle passes on the events that came together, and wakes the exporter no more often than it has to.
func (r *relay) handle(events []event) error {
	var changed []*stateFile
	var other, restructured bool
	for _, e := range events {
		i := slices.IndexFunc(r.states, func(state *stateFile) bool { return e.dir == state.dir && e.name == state.name() })
		switch {
		case e.isDraft():
		case i >= 0 && e.mask&unix.IN_CREATE != 0:
			// The file is still empty. Another event follows when it has been written.
		case i >= 0:
			// A copy takes the file's latest content, so it belongs at the place of the latest event.
			changed = append(slices.DeleteFunc(changed, func(state *stateFile) bool { return state == r.states[i] }), r.states[i])
		case e.dir == filepath.Dir(r.socket()):
			// The kubelet has restarted, perhaps with other flags. The exporter watches this directory itself.
			restructured = true
		default:
			other = true
			restructured = restructured || e.mask&unix.IN_Q_OVERFLOW != 0 || e.dir == r.KubeletDir && e.mask&unix.IN_ISDIR != 0
		}
	}
	var woken, failed bool
	for _, state := range changed {
		state.copied = nil
		woken = state.update(r.node, r.out) || woken
		failed = failed || state.err != nil
	}
	if restructured || failed {
		if err := r.heartbeat(); err != nil {
			return err
		}
	}
	if other && !woken || failed {
		return r.out.signal()
	}
	return nil
}

// report renews the heartbeat, with whatever keeps the copies from being current.
func (r *relay) report(began time.Time) error {
	problems := []error{r.watchErr}
	for _, state := range r.states {
		problems = append(problems, state.err)
	}
	problem := problemText(errors.Join(problems...))
	if problem != r.out.problem && problem != "" {
		r.log.Warn("the copies are out of date", "cause", problem)
	} else if problem != r.out.problem {
		r.log.Info("the copies are current again")
	}
	return r.out.beat(problem, began)
}
