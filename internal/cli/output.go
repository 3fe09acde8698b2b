package cli

import (
	"encoding/json"
	"flag"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// format is a value of -o. The zero format is a table.
type format string

const (
	tableFormat format = "table"
	jsonFormat  format = "json"
	yamlFormat  format = "yaml"
)

func (f *format) addFlag(flags *flag.FlagSet, help string, valid ...format) {
	set := func(text string) error { return choice.Set(f, text, valid...) }
	flags.Func("o", help, set)
	flags.Func("output", "the same as -o", set)
}

func printJSON[T any](out screen.Screen, value T) error {
	encoder := json.NewEncoder(out.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (p process) warn(warnings ...string) {
	for _, warning := range warnings {
		p.stderr.Line(screen.Yellow, "warning: "+warning)
	}
}

func (p process) newCamera(cfg *config.Config) (*snapshot.Camera, error) {
	camera, err := snapshot.NewCamera(cfg)
	if err != nil {
		return nil, err
	}
	camera.Waiting = func(why string) { p.stderr.Line(screen.Dim, "waiting, since "+why) }
	return camera, nil
}
