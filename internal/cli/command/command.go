// Package command has what all subcommands share.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// ErrReported is a failure that the command's own output has explained.
var ErrReported = errors.New("failure already reported")

// Command is the daemon or a subcommand.
type Command interface {
	// Flags adds the command's own flags to the daemon's.
	Flags(*flag.FlagSet)
	Run(context.Context, Process, *config.Config) error
}

// Process is what a command has of the outside.
type Process struct {
	Getenv         func(string) string
	Stdout, Stderr screen.Screen
}

// Format is a value of -o. The zero Format is a table.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// AddFlag adds -o and --output.
func (f *Format) AddFlag(flags *flag.FlagSet, help string, valid ...Format) {
	set := func(text string) error { return choice.Set(f, text, valid...) }
	flags.Func("o", help, set)
	flags.Func("output", "the same as -o", set)
}

// PrintJSON prints a value with indentation.
func PrintJSON[T any](out screen.Screen, value T) error {
	encoder := json.NewEncoder(out.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Warn prints to stderr.
func (p Process) Warn(warnings ...string) {
	for _, warning := range warnings {
		p.Stderr.Line(screen.Yellow, "warning: "+warning)
	}
}

// NewCamera returns a camera that says on stderr why it waits.
func (p Process) NewCamera(cfg *config.Config) (*snapshot.Camera, error) {
	camera, err := snapshot.NewCamera(cfg)
	if err != nil {
		return nil, err
	}
	camera.Waiting = func(why string) { p.Stderr.Line(screen.Dim, "waiting, since "+why) }
	return camera, nil
}
