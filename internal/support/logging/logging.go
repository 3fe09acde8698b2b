// Package logging sets up the log, and keeps lasting conditions from repeating in it.
package logging

import (
	"io"
	"log/slog"
	"slices"
	"strings"
	"unicode"

	"k8s.io/klog/v2"
)

// New returns a log of key=value lines, in which no value can start a line or reach the terminal as a control code.
// Verbosity counts as in klog: 4 and above adds debug lines.
func New(out io.Writer, verbosity int) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.Level(-verbosity)}))
}

// AdoptKlog gives client-go's own lines the same form. It is for the process's owner to call, once, at start.
func AdoptKlog(out io.Writer, verbosity int) {
	// From level 1 on, client-go logs lines about its own start that are of no use to an operator.
	if verbosity < -int(slog.LevelDebug) {
		verbosity = 0
	}
	klog.SetSlogLogger(New(out, verbosity))
}

// Warnings logs each of a changing set of warnings when it appears, and again when it is gone.
type Warnings struct {
	Log      *slog.Logger
	standing []string
}

// Set replaces the set.
func (w *Warnings) Set(warnings ...string) {
	if slices.Equal(warnings, w.standing) {
		return
	}
	for _, warning := range warnings {
		if !slices.Contains(w.standing, warning) {
			w.Log.Warn(warning)
		}
	}
	for _, warning := range w.standing {
		if !slices.Contains(warnings, warning) {
			w.Log.Debug("no longer so: " + warning)
		}
	}
	w.standing = warnings
}

// SetError makes the set one warning, of a consequence and its cause, or empty if err is nil.
func (w *Warnings) SetError(consequence string, err error) {
	if err == nil {
		w.Set()
	} else if warning := consequence + ": " + err.Error(); len(w.standing) != 1 || !SameCause(warning, w.standing[0]) {
		w.Set(warning)
	}
}

// SameCause tells whether two messages differ only in their numbers, such as a port or a duration.
func SameCause(a, b string) bool {
	return slices.Equal(strings.FieldsFunc(a, unicode.IsDigit), strings.FieldsFunc(b, unicode.IsDigit))
}
