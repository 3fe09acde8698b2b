package cli

import (
	"context"
	"flag"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

type inspectCommand struct {
	output     format
	save, from string
	zonesOnly  bool
}

func (c *inspectCommand) flags(flags *flag.FlagSet) {
	c.output.addFlag(flags, "the `format`: table, json, or yaml for the object that would be published", tableFormat, jsonFormat, yamlFormat)
	flags.StringVar(&c.save, "save", "", "write a snapshot of the inputs to this `file`, or with - to stdout and nothing else")
	flags.StringVar(&c.from, "from", "", "show the snapshot in this `file` instead of this node")
	flags.BoolVar(&c.zonesOnly, "zones-only", false, "print only the table of zones")
}

func (c *inspectCommand) run(ctx context.Context, p process, cfg *config.Config) error {
	p.warn(cfg.Warnings...)
	taken, err := c.snapshot(ctx, p, cfg)
	if err != nil {
		return err
	}
	if c.save != "" {
		if err := c.saveSnapshot(p, taken); err != nil || c.save == "-" {
			return err
		}
	}
	switch {
	case c.output == yamlFormat:
		return printObject(p, taken)
	case c.output == jsonFormat:
		return printJSON(p.stdout, inspect.Explain(taken))
	case c.zonesOnly:
		inspect.Explain(taken).PrintZones(p.stdout)
	default:
		inspect.Explain(taken).Print(p.stdout)
	}
	return nil
}

func (c *inspectCommand) snapshot(ctx context.Context, p process, cfg *config.Config) (*snapshot.Snapshot, error) {
	if c.from != "" {
		return snapshot.Load(c.from)
	}
	camera, err := p.newCamera(cfg)
	if err != nil {
		return nil, err
	}
	defer camera.Close()
	taken, _, err := camera.Take(ctx)
	return taken, err
}

func (c *inspectCommand) saveSnapshot(p process, taken *snapshot.Snapshot) error {
	content, err := taken.Encode()
	if err != nil {
		return err
	}
	if c.save == "-" {
		_, err := p.stdout.Out.Write(content)
		return err
	}
	if err := os.WriteFile(c.save, content, 0o600); err != nil {
		return fmt.Errorf("%w (in a pod with a read-only root, use --save - and redirect)", err)
	}
	p.stderr.Line(screen.Plain, "saved a snapshot in "+c.save)
	return nil
}

func printObject(p process, taken *snapshot.Snapshot) error {
	if incomplete := taken.Verdict.Incomplete; incomplete != nil {
		return fmt.Errorf("nothing would be published: %w", incomplete)
	}
	for _, missing := range taken.Missing {
		p.warn("missing: " + missing)
	}
	stamp := nrtupdater.Stamp{Reason: nrtupdater.RTEUpdatePeriodic, ReadAt: taken.Reading.At}
	document, err := yaml.Marshal(taken.Content().Object(metav1.ObjectMeta{Name: taken.Node}, stamp))
	if err == nil {
		_, err = p.stdout.Out.Write(document)
	}
	return err
}
