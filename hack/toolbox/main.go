// Command toolbox is the image's sh, sleep and touch, chosen by the name that it is called by.
// Being Go, it builds for every architecture with no base image to pull.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"mvdan.cc/sh/v3/interp"
)

func main() {
	// As a container's first process it would otherwise have to wait for SIGKILL.
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		os.Exit(128 + int(syscall.SIGTERM))
	}()

	tool := filepath.Base(os.Args[0])
	err := run(tool, os.Args[1:])
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", tool, err)
		os.Exit(1)
	}
}

func run(tool string, args []string) error {
	switch tool {
	case "sh":
		return shell(context.Background(), args)
	case "sleep":
		return sleep(args)
	case "touch":
		return touch(args)
	}
	return errors.New("call this program through a link named sh, sleep or touch")
}
