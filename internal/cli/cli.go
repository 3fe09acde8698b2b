// Package cli is the command line: the daemon by default, and the subcommands.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/term"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

const program = "resource-topology-exporter"

// The exit statuses.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// errReported is a failure that the command's own output has explained.
var errReported = errors.New("failure already reported")

// process is what a command has of the outside.
type process struct {
	getenv         func(string) string
	stdout, stderr screen.Screen
}

// command is the daemon or a subcommand.
type command interface {
	// flags adds the command's own flags to the daemon's.
	flags(*flag.FlagSet)
	run(context.Context, process, *config.Config) error
}

type subcommand struct {
	name, summary string
	command       command
}

func subcommands() []subcommand {
	return []subcommand{
		{"inspect", "Show this node's zones, who holds what, and which pods are in the fingerprint.", new(inspectCommand)},
		{"doctor", "Check this node's set-up, and give a remedy for each fault. The exit status is 1 if a check fails.", new(doctorCommand)},
		{"nodes", "Show every node's free resources, and whether its fingerprint is the scheduler's.", new(nodesCommand)},
	}
}

// Main runs a command line in this process, until it ends or a signal stops it, and returns the exit status.
// If the arguments name no subcommand it runs the one given as fallback, or for "" the daemon.
func Main(args []string, fallback string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	output := func(file *os.File) screen.Screen {
		return screen.Screen{Out: file, Colour: term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	}
	return run(ctx, process{os.Getenv, output(os.Stdout), output(os.Stderr)}, args, fallback)
}

// choose finds the subcommand, which may follow flags, and returns the other arguments.
func choose(args []string, fallback string) (subcommand, []string) {
	if len(args) > 0 && args[0] == "help" {
		args = slices.Concat(args[1:], []string{"--help"})
	}
	chosen := subcommand{command: daemonCommand{}}
	for _, s := range subcommands() {
		// In "--hostname nodes" the word is a flag's value, and the flags before it are then incomplete.
		if i := slices.Index(args, s.name); i >= 0 && config.AreFlags(args[:i], s.command.flags) {
			return s, slices.Concat(args[:i], args[i+1:])
		}
		if s.name == fallback {
			chosen = s
		}
	}
	return chosen, args
}

func run(ctx context.Context, p process, args []string, fallback string) int {
	chosen, args := choose(args, fallback)
	cfg, err := config.Load(args, p.getenv, chosen.command.flags)
	switch {
	case errors.Is(err, flag.ErrHelp):
		chosen.printHelp(p.stdout.Out)
		return exitOK
	case err != nil:
		p.stderr.Line(screen.Red, program+": "+err.Error())
		return exitUsage
	case cfg.PrintVersion:
		p.stdout.Line(screen.Plain, program+" "+version.String())
		return exitOK
	}
	if err = chosen.command.run(ctx, p, cfg); err == nil {
		return exitOK
	}
	if !errors.Is(err, errReported) {
		p.stderr.Line(screen.Red, program+": "+err.Error())
	}
	return exitFailed
}

func (s subcommand) printHelp(out io.Writer) {
	if s.name != "" {
		fmt.Fprintf(out, "Usage: %s %s [flags] [config root]\n\n%s\n\n", program, s.name, s.summary)
		own := flag.NewFlagSet(s.name, flag.ContinueOnError)
		own.SetOutput(out)
		s.command.flags(own)
		own.PrintDefaults()
		fmt.Fprintf(out, "\nIt also takes the daemon's settings, such as --kubeconfig: see %s --help.\n", program)
		return
	}
	fmt.Fprintf(out, "Usage: %s [command] [flags] [config root]\n\nWith no command, keep this node's NodeResourceTopology object up to date.\n\nCommands:\n", program)
	for _, other := range subcommands() {
		fmt.Fprintf(out, "  %-8s %s\n", other.name, other.summary)
	}
	fmt.Fprintln(out, "\nFlags:")
	config.PrintFlags(out)
}
