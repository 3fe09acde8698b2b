package main

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"time"
)

// touch sets each file's times to now, and creates those that are missing.
func touch(args []string) error {
	flags := flag.NewFlagSet("touch", flag.ContinueOnError)
	noCreate := flags.Bool("c", false, "do not create files")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("usage: touch [-c] FILE")
	}
	var failures []error
	for _, path := range flags.Args() {
		failures = append(failures, touchFile(path, !*noCreate))
	}
	return errors.Join(failures...)
}

func touchFile(path string, create bool) error {
	now := time.Now()
	if err := os.Chtimes(path, now, now); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !create {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}
