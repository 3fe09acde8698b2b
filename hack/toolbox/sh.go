package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// shell runs `sh [-OPTIONS] [-c COMMAND [NAME] | FILE] [ARGUMENT...]`, or standard input.
func shell(ctx context.Context, args []string) error {
	var options []string
	inline := false
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		inline = inline || strings.Contains(args[0], "c")
		if rest := strings.ReplaceAll(args[0], "c", ""); strings.Trim(rest, "-") != "" {
			options = append(options, rest)
		}
		args = args[1:]
	}

	var script io.Reader = os.Stdin
	name := "sh"
	switch {
	case inline && len(args) == 0:
		return errors.New("-c needs a command")
	case inline:
		script, args = strings.NewReader(args[0]), args[1:]
		if len(args) > 0 {
			name, args = args[0], args[1:]
		}
	case len(args) > 0:
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		script, name, args = file, args[0], args[1:]
	}

	params := append(append(options, "--"), args...)
	runner, err := interp.New(interp.StdIO(os.Stdin, os.Stdout, os.Stderr), interp.Params(params...))
	if err != nil {
		return err
	}
	if script == os.Stdin && term.IsTerminal(int(os.Stdin.Fd())) {
		return interact(ctx, runner)
	}
	program, err := syntax.NewParser().Parse(script, name)
	if err != nil {
		return err
	}
	return runner.Run(ctx, program)
}

func interact(ctx context.Context, runner *interp.Runner) error {
	parser := syntax.NewParser()
	fmt.Print("$ ")
	for statements, err := range parser.InteractiveSeq(os.Stdin) {
		if err != nil {
			return err
		}
		if parser.Incomplete() {
			fmt.Print("> ")
			continue
		}
		for _, statement := range statements {
			if err := runner.Run(ctx, statement); runner.Exited() {
				return err
			}
		}
		fmt.Print("$ ")
	}
	return nil
}
