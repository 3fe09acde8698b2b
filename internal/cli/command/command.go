// Package command has what all subcommands share, in the exporter and in the kubectl plugin: exit statuses, input files
// and output formats. Start with Command and Process.
package command

import (
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
)

// The exit statuses. A command whose 1 means "no", as fit's does, ends with ExitError on any error.
const (
	ExitOK     = 0
	ExitFailed = 1
	ExitError  = 2
)

// ErrReported is a failure that the command's own output has explained.
var ErrReported = errors.New("failure already reported")

// Command is the daemon or one of its subcommands.
type Command interface {
	// Flags adds the command's own flags to the daemon's.
	Flags(*flag.FlagSet)
	Run(context.Context, Process, *config.Config) error
}

// Process is a command's environment and standard streams. Tests give their own.
type Process struct {
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr screen.Screen
}

// ThisProcess returns those of the running process.
func ThisProcess() Process {
	output := func(file *os.File) screen.Screen {
		return screen.Screen{
			Out: file, Colour: term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
		}
	}
	return Process{os.Getenv, os.Stdin, output(os.Stdout), output(os.Stderr)}
}

// Exit prints an error that has not been reported, and returns the exit status.
func (p Process) Exit(program string, err error, onError int) int {
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, ErrReported):
		return ExitFailed
	}
	p.Stderr.Line(screen.Red, program+": "+err.Error())
	return onError
}

// UntilSignal returns a context that SIGINT and SIGTERM end. It is for work that has to clean up.
// All other work leaves the signals alone, so that they end the process wherever it is.
func UntilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
}

// ShorthandUsage begins the usage of a flag that stands for another.
const ShorthandUsage = "the same as --"

// AddShorthand adds a one-letter name for a flag.
func AddShorthand(flags *flag.FlagSet, letter, name string) {
	flags.Var(flags.Lookup(name).Value, letter, ShorthandUsage+name)
}
