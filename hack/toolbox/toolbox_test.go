package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mvdan.cc/sh/v3/interp"
)

func TestShellStatus(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("exit $1"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[interp.ExitStatus][]string{
		1: {"-ec", "false; exit 9"},
		3: {"-c", "n=0; while true; do n=$((n+1)); [ $n = 3 ] && exit $n; done"},
		4: {"-c", "exit $1", "name", "4"},
		5: {script, "5"},
	} {
		if err := run("sh", args); !errors.Is(err, want) {
			t.Errorf("sh %q: %v, want %v", args, err, want)
		}
	}
}

func TestParseSeconds(t *testing.T) {
	for arg, want := range map[string]float64{"30s": 30, "0.5": 0.5, "2m": 120, "1d": 86400, "infinity": math.Inf(1)} {
		if got, err := parseSeconds(arg); err != nil || got != want {
			t.Errorf("%q: %v, %v, want %v", arg, got, err, want)
		}
	}
	for _, arg := range []string{"", "s", "-1", "nan", "3x"} {
		if got, err := parseSeconds(arg); err == nil {
			t.Errorf("%q was read as %v", arg, got)
		}
	}
}

func TestTouch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	if err := touch([]string{"-c", path}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Fatal("-c created the file")
	}
	old := time.Now().Add(-time.Hour)
	if err := errors.Join(touch([]string{path}), os.Chtimes(path, old, old), touch([]string{path})); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) > time.Minute {
		t.Errorf("the file's time did not move: %v, %v", info, err)
	}
}
