package command

import (
	"context"
	"fmt"
	"os"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// Stdin stands for standard input, where a flag takes a file.
const Stdin = "-"

// ReadInput returns the content of a file, a pipe or standard input, and its name for messages.
func (p Process) ReadInput(path string, limit int64) (content []byte, name string, err error) {
	if path == Stdin {
		name = "standard input"
		content, err = smallfile.ReadAll(p.Stdin, name, limit)
		return content, name, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, path, err
	}
	defer file.Close()
	content, err = smallfile.ReadAll(file, path, limit)
	return content, path, err
}

// LoadSnapshot reads the snapshot in a file.
func (p Process) LoadSnapshot(path string) (*snapshot.Snapshot, error) {
	content, name, err := p.ReadInput(path, snapshot.MaxBytes)
	if err != nil {
		return nil, err
	}
	loaded, err := snapshot.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, mismatch := range loaded.Mismatches() {
		p.Warn(name + " contradicts itself, as it would after an edit by hand: " + mismatch)
	}
	return loaded, nil
}

// Snapshot returns the snapshot in a file, or without one a new snapshot of this node.
func (p Process) Snapshot(ctx context.Context, cfg *config.Config, path string) (*snapshot.Snapshot, error) {
	if path != "" {
		return p.LoadSnapshot(path)
	}
	collector, err := p.NewCollector(cfg)
	if err != nil {
		return nil, err
	}
	defer collector.Close()
	taken, _, err := collector.Take(ctx)
	return taken, err
}

// NewCollector returns a collector that says on stderr why it waits.
func (p Process) NewCollector(cfg *config.Config) (*snapshot.Collector, error) {
	collector, err := snapshot.NewCollector(cfg)
	if err != nil {
		return nil, err
	}
	collector.Waiting = func(why string) { p.Stderr.Line(screen.Dim, "waiting, since "+why) }
	return collector, nil
}
