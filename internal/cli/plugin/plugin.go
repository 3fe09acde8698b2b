// Package plugin is the command line of kubectl-nrt. The exporter does not link it.
package plugin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

const program = "kubectl nrt"

// Main runs a command line in this process, and returns the exit status.
func Main(args []string) int {
	return run(context.Background(), command.ThisProcess(), args)
}

func run(ctx context.Context, p command.Process, args []string) int {
	if len(args) > 0 && args[0] == "help" {
		args = slices.Concat(args[1:], []string{"--help"})
	}
	chosen, isNamed := choose(args)
	s := newSession(p)
	flags := s.flagsOf(chosen)
	switch err := flags.Parse(withTwoDashes(args, flags)); {
	case errors.Is(err, pflag.ErrHelp):
		printHelp(p.Stdout.Out, chosen, isNamed)
		return command.ExitOK
	case err != nil:
		// One of the daemon's settings, such as --sysfs, makes it the exporter's own subcommand, on this machine.
		for _, local := range [][]string{args, append([]string{chosen.name}, args...)} {
			if cli.Accepts(local) {
				return cli.Main(local)
			}
		}
		return p.Exit(program, fmt.Errorf("%w; see %s --help", err, program), command.ExitError)
	case s.printVersion:
		p.Stdout.Line(screen.Plain, "kubectl-nrt "+version.String())
		return command.ExitOK
	}
	names := flags.Args()
	if isNamed {
		names = names[1:]
	} else if len(names) > 0 {
		return p.Exit(program, fmt.Errorf("%q is not a command; see %s --help", names[0], program), command.ExitError)
	}
	err := chosen.run(ctx, s, names)
	if _, isMisuse := errors.AsType[usageError](err); isMisuse {
		return p.Exit(program, fmt.Errorf("%w (usage: %s %s %s)", err, program, chosen.name, chosen.arguments), command.ExitError)
	}
	return p.Exit(program, err, chosen.onError)
}

// choose returns the subcommand whose flags leave its name as the first argument, or else the default one.
func choose(args []string) (chosen subcommand, isNamed bool) {
	for i, candidate := range subcommands() {
		flags := newSession(command.Process{}).flagsOf(candidate)
		_ = flags.Parse(withTwoDashes(args, flags)) // The arguments before a wrong flag are kept, and the real run reports it.
		if flags.Arg(0) == candidate.name {
			return subcommands()[i], true
		}
	}
	return subcommands()[0], false
}

// withTwoDashes lets a long flag have one dash, as in the exporter's own command line.
func withTwoDashes(args []string, flags *pflag.FlagSet) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && len(name) > 1 && flags.Lookup(name) != nil {
			args[i] = "-" + arg
		}
	}
	return args
}

// ownFlags returns a subcommand's flags in kubectl's style, where -ojson is -o json.
func (c subcommand) ownFlags() *pflag.FlagSet {
	plain, own := flag.NewFlagSet(c.name, flag.ContinueOnError), pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	c.flags(plain)
	letters := map[string]string{}
	plain.VisitAll(func(f *flag.Flag) {
		if name, isShorthand := strings.CutPrefix(f.Usage, command.ShorthandUsage); isShorthand {
			letters[name] = f.Name
		}
	})
	plain.VisitAll(func(f *flag.Flag) {
		// kubectl's own flags have --context.
		if len(f.Name) > 1 && f.Name != "context" {
			converted := pflag.PFlagFromGoFlag(f)
			converted.Shorthand = letters[f.Name]
			own.AddFlag(converted)
		}
	})
	return own
}

func printHelp(out io.Writer, chosen subcommand, isNamed bool) {
	s := newSession(command.Process{})
	if isNamed {
		fmt.Fprintf(out, "Usage: %s %s %s [flags]\n\n%s\n\nFlags:\n%s", program, chosen.name, chosen.arguments, chosen.summary, chosen.ownFlags().FlagUsages())
	} else {
		fmt.Fprintf(out, "Usage: %s [command] [flags]\n\nShow what each NUMA zone of a cluster has left, and why a pod does not fit. With no command it runs nodes.\n\nCommands:\n", program)
		for _, c := range subcommands() {
			fmt.Fprintf(out, "  %-20s %s\n", c.name+" "+c.arguments, c.summary)
		}
		fmt.Fprintf(out, "\n%s COMMAND --help shows a command's own flags.\n", program)
	}
	fmt.Fprintf(out, "\nFlags of every command:\n%s\nkubectl's flags:\n%s", s.common.FlagUsages(), s.kubectlFlags.FlagUsages())
}
