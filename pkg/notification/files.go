package notification

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// recreateAfter leaves whoever removed the notification file or its directory the time to put it back.
const recreateAfter = time.Second

// Paths names what WatchPaths follows. None of it need exist, and any of it may be replaced.
type Paths struct {
	// NotifyFile, if set, fires Touch when it is touched, written or replaced. It is created where missing.
	NotifyFile string
	// KubeletDirs fire Kubelet when an entry changes. Names that start with a dot, the kubelet's drafts, do not count.
	KubeletDirs []string
	// Armed, if set, is called whenever the watches have been set up anew, with what could not be done, or nil.
	// A change after that call is heard.
	Armed func(error)
}

// WatchPaths fires the trigger on changes until ctx ends. It fails only if inotify cannot be used at all.
func (t *Trigger) WatchPaths(ctx context.Context, paths Paths) error {
	// Two instances, so that a touch is reported once: by the file, and not again by its directory.
	content, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("start inotify: %w", err)
	}
	defer content.Close()
	ancestors, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("start inotify: %w", err)
	}
	defer ancestors.Close()

	w := &pathWatch{trigger: t, content: content, ancestors: ancestors, armed: paths.Armed}
	for _, dir := range paths.KubeletDirs {
		w.targets = append(w.targets, target{dir, Kubelet})
	}
	if paths.NotifyFile != "" {
		w.targets = append(w.targets, target{paths.NotifyFile, Touch})
	}
	for i := range w.targets {
		w.targets[i].path, err = filepath.Abs(w.targets[i].path)
		if err != nil {
			return err
		}
	}
	w.run(ctx)
	return nil
}

type target struct {
	path  string
	cause Cause
}

type pathWatch struct {
	trigger *Trigger
	targets []target
	// content watches the targets. ancestors watches every directory above them, to see a target come and go.
	content, ancestors *fsnotify.Watcher
	armed              func(error)
	recreate           <-chan time.Time
}

func (w *pathWatch) run(ctx context.Context) {
	w.arm(true)
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.content.Events:
			w.changed(event)
		case event := <-w.ancestors.Events:
			if event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
				w.replaced(event.Name)
			}
		// After an overflow anything may have happened.
		case <-w.content.Errors:
			w.replaced("/")
		case <-w.ancestors.Errors:
			w.replaced("/")
		case <-w.recreate:
			w.recreate = nil
			w.arm(true)
		}
	}
}

func (w *pathWatch) changed(event fsnotify.Event) {
	for _, t := range w.targets {
		touched := t.cause == Touch && event.Name == t.path && event.Has(fsnotify.Chmod|fsnotify.Write)
		entryChanged := t.cause == Kubelet && filepath.Dir(event.Name) == t.path && !strings.HasPrefix(filepath.Base(event.Name), ".")
		if touched || entryChanged {
			w.trigger.Fire(t.cause)
		}
	}
}

// replaced sets the watches up again if a path is one of the watched ones, or a directory above one. It also fires,
// since what is there now may have changed before it was watched.
func (w *pathWatch) replaced(path string) {
	path = filepath.Clean(path)
	isBelow := func(t target) bool {
		return path == "/" || strings.HasPrefix(t.path+"/", path+"/")
	}
	if !slices.ContainsFunc(w.targets, isBelow) {
		return
	}
	w.arm(false)
	for _, t := range w.targets {
		if _, err := os.Stat(t.path); err == nil && isBelow(t) {
			w.trigger.Fire(t.cause)
		}
	}
}

// arm points the watches at what is at each path now. Adding a watch that exists loses no event.
func (w *pathWatch) arm(create bool) {
	var problems []error
	for _, t := range w.targets {
		if t.cause == Touch && create {
			problems = append(problems, createIfMissing(t.path))
		}
		w.watchAncestors(t.path)
		err := w.content.Add(t.path)
		if !errors.Is(err, fs.ErrNotExist) {
			if err != nil {
				problems = append(problems, fmt.Errorf("watch %s: %w", t.path, err))
			}
		} else if t.cause == Touch && !create && w.recreate == nil {
			w.recreate = time.After(recreateAfter)
		}
	}
	if w.armed != nil {
		w.armed(errors.Join(problems...))
	}
}

// watchAncestors goes from the root down, so that a directory made meanwhile is reported by its parent.
func (w *pathWatch) watchAncestors(path string) {
	if parent := filepath.Dir(path); parent != path {
		w.watchAncestors(parent)
		// If a directory is missing or unreadable, only a replacement below it goes unnoticed.
		_ = w.ancestors.Add(parent)
	}
}

func createIfMissing(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}
