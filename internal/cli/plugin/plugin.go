// Package plugin is the command line of kubectl-nrt. The exporter does not link it. Start at Main.
package plugin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

const program = "kubectl nrt"

// usageError is a wrong flag, or a wrong number of arguments.
type usageError struct{ error }

// Main runs a command line in this process, and returns the exit status.
func Main(args []string) int {
	s := newSession(command.ThisProcess())
	root := s.rootCommand()
	root.SetArgs(withCompletionRequest(withTwoDashes(args, root)))
	chosen, err := root.ExecuteContextC(context.Background())
	if _, isMisuse := errors.AsType[usageError](err); !isMisuse {
		if slices.Contains([]string{"fit", "preflight", "can-drain"}, chosen.Name()) {
			// These commands answer a question, and exit with 1 for "no". So their errors need another status.
			return s.Exit(program, err, command.ExitError)
		}
		return s.Exit(program, err, command.ExitFailed)
	}
	if !chosen.HasParent() && !cli.Accepts(args) {
		args = slices.Insert(args, 0, "nodes")
	}
	// With one of the daemon's flags, such as --sysfs, run the exporter's subcommand of that name on this machine.
	if s.hasForeignFlag && cli.Accepts(args) {
		return cli.Main(args)
	}
	return s.Exit(program, fmt.Errorf("%w; see %s --help", err, chosen.CommandPath()), command.ExitError)
}

// rootCommand is nodes, with the other commands below it.
func (s *session) rootCommand() *cobra.Command {
	root := s.nodesCommand()
	root.Use = "kubectl-nrt"
	root.Short = "Show what each NUMA zone of a cluster has left, and why a pod does not fit. With no command it runs nodes."
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: program}
	root.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usageError{fmt.Errorf("%q is not a command", args[0])}
		}
		return nil
	}
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		s.hasForeignFlag = true
		return usageError{err}
	})
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "rpad .Name .NamePadding", "rpad .Use 20"))
	root.SetVersionTemplate("kubectl-nrt {{.Version}}\n")
	s.addFlags(root.PersistentFlags())
	root.AddCommand(s.nodesCommand(), s.whyCommand(), s.fitCommand(), s.preflightCommand(), s.canDrainCommand())
	root.AddCommand(s.inspectCommand(), s.doctorCommand(), s.gatherCommand())
	s.addCompletion(root)
	return root
}

// newCommand wraps one of the exporter's subcommands for cobra. Its flags take kubectl's style, where -ojson is -o json.
func newCommand(use, summary string, addFlags func(*flag.FlagSet), run func(ctx context.Context, args []string) error) *cobra.Command {
	c := &cobra.Command{
		Use:     use,
		Short:   summary,
		Version: version.String(),
		RunE:    func(c *cobra.Command, args []string) error { return run(c.Context(), args) },
	}
	plain := flag.NewFlagSet(use, flag.ContinueOnError)
	addFlags(plain)
	letters := map[string]string{}
	plain.VisitAll(func(f *flag.Flag) {
		if name, isShorthand := strings.CutPrefix(f.Usage, command.ShorthandUsage); isShorthand {
			letters[name] = f.Name
		}
	})
	plain.VisitAll(func(f *flag.Flag) {
		// The plugin takes --context from kubectl's flags instead.
		if len(f.Name) > 1 && f.Name != "context" {
			converted := pflag.PFlagFromGoFlag(f)
			converted.Shorthand = letters[f.Name]
			c.Flags().AddFlag(converted)
		}
	})
	return c
}

// withTwoDashes lets a long flag have one dash, as in the exporter's own command line.
func withTwoDashes(args []string, root *cobra.Command) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		hasFlag := func(c *cobra.Command) bool { return c.Flag(name) != nil || name == "help" || name == "version" }
		if strings.HasPrefix(arg, "-") && len(name) > 1 && slices.ContainsFunc(root.Commands(), hasFlag) {
			args[i] = "-" + arg
		}
	}
	return args
}
