package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/klog/v2"
)

// Load returns the settings. Flags override files, and the environment fills what both leave unset. extend, if not nil,
// adds a subcommand's own flags. A request for help gives flag.ErrHelp.
func Load(args []string, getenv func(string) string, extend func(*flag.FlagSet)) (*Config, error) {
	// The flags are parsed twice: first to learn which files to read, and again afterwards to override those files.
	early := newLoader()
	root, err := early.parseFlags(args, extend)
	if err != nil {
		return nil, fmt.Errorf("%w; see --help", err)
	}
	if early.PrintVersion {
		return early.Config, nil
	}
	l := newLoader()
	extraFile := early.extraFile
	if root != "" && !early.given["config"] {
		extraFile = filepath.Join(root, "extra", "config.yaml")
	}
	if err := l.checkRoot(root); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.readDaemonFiles(cmp.Or(root, defaultRoot)), l.readExtraFile(extraFile)); err != nil {
		return nil, err
	}
	if _, err := l.parseFlags(args, extend); err != nil {
		return nil, err
	}
	if err := l.readEnvironment(getenv); err != nil {
		return nil, err
	}
	if !l.Scheduler.CachesObjects() {
		l.Fingerprint = l.Fingerprint && l.given["pods-fingerprint"]
		if !l.given["heartbeat-interval"] {
			l.Heartbeat = 0
		}
	}
	return l.Config, l.complete()
}

func (l *loader) readEnvironment(getenv func(string) string) error {
	for _, s := range l.table {
		if s.env == "" || getenv(s.env) == "" || l.given[s.flag] {
			continue
		}
		if err := s.value.set(getenv(s.env)); err != nil {
			return fmt.Errorf("%s: %w", s.env, err)
		}
	}
	return nil
}

// AreFlags tells whether args are complete, valid flags and nothing else.
func AreFlags(args []string, extend func(*flag.FlagSet)) bool {
	root, err := newLoader().parseFlags(args, extend)
	return root == "" && err == nil
}

type loader struct {
	*Config
	table []setting
	// given holds the flags whose setting a file or the command line gave a value.
	given map[string]bool
}

func newLoader() *loader {
	c := defaults()
	return &loader{c, c.settings(), map[string]bool{}}
}

func (l *loader) set(s setting, text string) error {
	if s.flag != "" {
		l.given[s.flag] = text != ""
	}
	return s.value.set(text)
}

// parseFlags returns the one positional argument, which may stand anywhere among the flags.
func (l *loader) parseFlags(args []string, extend func(*flag.FlagSet)) (root string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, s := range l.table {
		set := func(text string) error { return l.set(s, text) }
		if s.flag != "" && s.value.kind == kindBool {
			flags.BoolFunc(s.flag, s.help, set)
		} else if s.flag != "" {
			flags.Func(s.flag, s.help, set)
		}
	}
	acceptKlogFlags(flags)
	if extend != nil {
		extend(flags)
	}
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return "", err
	}
	root = flags.Arg(0)
	if err := flags.Parse(flags.Args()[1:]); err != nil || flags.NArg() == 0 {
		return root, err
	}
	return "", fmt.Errorf("unexpected argument %q after the config root %q (a boolean flag is written --flag=false)", flags.Arg(0), root)
}

// acceptKlogFlags lets manifests keep klog's flags, which have no effect: the log always goes to stderr.
func acceptKlogFlags(flags *flag.FlagSet) {
	klogFlags := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(klogFlags)
	ignore := func(string) error { return nil }
	klogFlags.VisitAll(func(f *flag.Flag) {
		if flags.Lookup(f.Name) != nil {
			return
		}
		if f.DefValue == "true" || f.DefValue == "false" {
			flags.BoolFunc(f.Name, "", ignore)
		} else {
			flags.Func(f.Name, "", ignore)
		}
	})
}

func (l *loader) checkRoot(root string) error {
	info, err := os.Stat(root)
	switch {
	case root == "" || err == nil && info.IsDir():
		return nil
	case errors.Is(err, os.ErrNotExist) && strings.Contains(root, "/"):
		l.Warnings = append(l.Warnings, fmt.Sprintf("the config root %s does not exist", root))
		return nil
	}
	return fmt.Errorf("%q is neither a subcommand (inspect, doctor, fit, nodes) nor a directory of config files", root)
}

// PrintFlags writes the help of every flag.
func PrintFlags(out io.Writer) {
	for _, s := range defaults().settings() {
		if s.flag == "" {
			continue
		}
		fmt.Fprintf(out, "  --%s", s.flag)
		if s.value.kind != kindBool {
			fmt.Fprintf(out, " %s", s.value.kind)
		}
		if preset := s.value.get(); preset != "" && preset != "false" {
			fmt.Fprintf(out, " (default %s)", preset)
		}
		if s.env != "" {
			fmt.Fprintf(out, " [$%s]", s.env)
		}
		fmt.Fprintf(out, "\n        %s\n", s.help)
	}
	fmt.Fprintln(out, "\nklog's other flags are "+needless+"the log goes to stderr.")
}
