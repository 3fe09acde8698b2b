// Package cli is the command line of the exporter's binary: the daemon by default, and the subcommands. Start with Main.
// The packages below it only parse flags and print. The kubectl plugin's command line is in the package plugin.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

const program = "resource-topology-exporter"

type subcommand struct {
	name, summary string
	command       command.Command
	// onError is the exit status after an error.
	onError int
}

func subcommands() []subcommand {
	return []subcommand{
		{"inspect", "Show this node's zones, who holds what, and which pods are in the fingerprint.", new(inspect.Command),
			command.ExitFailed},
		{
			"doctor", "Check this node's set-up, and give a remedy for each fault. The exit status is 1 if a check fails.",
			new(doctor.Command), command.ExitFailed,
		},
		{
			"fit",
			"Tell whether this node's kubelet would admit a pod, and if not, why. " +
				"The exit status is 0 if it fits, 1 if not, 2 on an error.",
			new(fit.Command), command.ExitError,
		},
		{"nodes", "Show every node's free resources, and whether its fingerprint is the scheduler's.", new(nodes.Command),
			command.ExitFailed},
	}
}

// Main runs a command line in this process, and returns the exit status.
// If the arguments name no subcommand it runs the daemon.
func Main(args []string) int {
	return run(context.Background(), command.ThisProcess(), args)
}

// Accepts tells whether Main would take a command line as one of its subcommands.
func Accepts(args []string) bool {
	chosen, args := choose(args)
	_, err := config.Load(args, os.Getenv, chosen.command.Flags)
	return chosen.name != "" && err == nil
}

// choose finds the subcommand, which may follow flags, and returns the other arguments.
func choose(args []string) (subcommand, []string) {
	if len(args) > 0 && args[0] == "help" {
		args = slices.Concat(args[1:], []string{"--help"})
	}
	for _, s := range subcommands() {
		// In "--hostname nodes" the word is a flag's value, and the flags before it are then incomplete.
		if i := slices.Index(args, s.name); i >= 0 && config.AreFlags(args[:i], s.command.Flags) {
			return s, slices.Concat(args[:i], args[i+1:])
		}
	}
	return subcommand{command: daemonCommand{}, onError: command.ExitFailed}, args
}

// takeNodeNames splits off the arguments that are neither flags, nor their values, nor the config root.
func takeNodeNames(args []string, c command.Command) (names, rest []string) {
	var flags []string
	for _, arg := range args {
		info, err := os.Stat(arg)
		switch {
		case strings.HasPrefix(arg, "-") || !config.AreFlags(flags, c.Flags):
			flags = append(flags, arg)
		case strings.Contains(arg, "/") || err == nil && info.IsDir():
			rest = append(rest, arg)
		default:
			names = append(names, arg)
		}
	}
	return names, append(flags, rest...)
}

func run(ctx context.Context, p command.Process, args []string) int {
	chosen, args := choose(args)
	if overview, takesNames := chosen.command.(*nodes.Command); takesNames {
		overview.Names, args = takeNodeNames(args, overview)
	}
	cfg, err := config.Load(args, p.Getenv, chosen.command.Flags)
	switch {
	case errors.Is(err, flag.ErrHelp):
		chosen.printHelp(p.Stdout.Out)
		return command.ExitOK
	case err != nil:
		return p.Exit(program, err, command.ExitError)
	case cfg.PrintVersion:
		p.Stdout.Line(screen.Plain, program+" "+version.String())
		return command.ExitOK
	}
	return p.Exit(program, chosen.command.Run(ctx, p, cfg), chosen.onError)
}

func (s subcommand) printHelp(out io.Writer) {
	if s.name != "" {
		fmt.Fprintf(out, "Usage: %s %s [flags] [config root]\n\n%s\n\n", program, s.name, s.summary)
		own := flag.NewFlagSet(s.name, flag.ContinueOnError)
		own.SetOutput(out)
		s.command.Flags(own)
		own.PrintDefaults()
		fmt.Fprintf(out, "\nIt also takes the daemon's settings, such as --kubeconfig: see %s --help.\n", program)
		return
	}
	fmt.Fprintf(out, "Usage: %s [command] [flags] [config root]\n\n"+
		"With no command, keep this node's NodeResourceTopology object up to date.\n\nCommands:\n", program)
	for _, other := range subcommands() {
		fmt.Fprintf(out, "  %-8s %s\n", other.name, other.summary)
	}
	fmt.Fprintln(out, "\nFlags:")
	config.PrintFlags(out)
}
