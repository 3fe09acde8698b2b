package command

import (
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
)

// Format is a value of -o. The zero Format is a table.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// AddFlag adds --output and -o.
func (f *Format) AddFlag(flags *flag.FlagSet, help string, valid ...Format) {
	flags.Func("output", help, func(text string) error { return choice.Set(f, text, valid...) })
	AddShorthand(flags, "o", "output")
}

// PrintJSON prints a value, on one line if indent is empty.
func PrintJSON[T any](out screen.Screen, value T, indent string) error {
	text, err := escape.JSON(value, indent)
	if err == nil {
		_, err = out.Out.Write(text)
	}
	return err
}

// Printer is a result that can show itself to people.
type Printer interface {
	Print(screen.Screen)
}

// Conclude prints a command's result. It returns ErrReported for one that is not good.
func Conclude(out screen.Screen, format Format, result Printer, isGood bool) error {
	if format != JSON {
		result.Print(out)
	} else if err := PrintJSON(out, result, "  "); err != nil {
		return err
	}
	if !isGood {
		return ErrReported
	}
	return nil
}

// Warn prints to stderr.
func (p Process) Warn(warnings ...string) {
	for _, warning := range warnings {
		p.Stderr.Line(screen.Yellow, "warning: "+warning)
	}
}
