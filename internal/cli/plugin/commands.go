package plugin

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/why"
)

type subcommand struct {
	name, arguments, summary string
	flags                    func(*flag.FlagSet)
	run                      func(ctx context.Context, s *session, names []string) error
	// onError is the exit status after an error.
	onError int
}

// usageError is a wrong number of arguments.
type usageError string

func (e usageError) Error() string { return string(e) }

// subcommands has the default one first.
func subcommands() []subcommand {
	n, w, f, i, d := new(nodesCommand), new(whyCommand), new(fitCommand), new(inspectCommand), new(doctorCommand)
	return []subcommand{
		{"nodes", "[NODE...]", "Show each node's free resources, and whether its fingerprint is the scheduler's.", n.Flags, n.run, command.ExitFailed},
		{"why", "POD", "Explain a Pending or rejected pod, with the nodes grouped by cause.", w.flags, w.run, command.ExitFailed},
		{"fit", "[NODE] -f FILE", "Tell where a pod would fit, or ask one node. Exits 0 if it fits, 1 if not, 2 on an error.", f.Flags, f.run, command.ExitError},
		{"inspect", "NODE", "Show a node's zones, who holds what, and which pods are misaligned.", i.Flags, i.run, command.ExitFailed},
		{"doctor", "NODE", "Check a node's set-up, and give a remedy for each fault. Exits 1 if a check fails.", d.Flags, d.run, command.ExitFailed},
	}
}

type nodesCommand struct{ nodes.Command }

func (c *nodesCommand) run(ctx context.Context, s *session, names []string) error {
	api, err := s.connect()
	if err != nil {
		return err
	}
	defer api.Close()
	c.Names = names
	return c.Show(ctx, s.Process, api, s.rule)
}

type whyCommand struct{ output command.Format }

func (c *whyCommand) flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
}

func (c *whyCommand) run(ctx context.Context, s *session, names []string) error {
	if len(names) != 1 {
		return usageError("name one pod")
	}
	api, err := s.connect()
	if err != nil {
		return err
	}
	defer api.Close()
	namespace, _, err := s.kubeconfig().Namespace()
	if err != nil {
		return err
	}
	// kubectl writes pod/NAME, and these commands NAMESPACE/NAME.
	name := names[0]
	if prefix, rest, hasPrefix := strings.Cut(name, "/"); hasPrefix && prefix != "pod" && prefix != "pods" {
		namespace, name = prefix, rest
	} else if hasPrefix {
		name = rest
	}
	survey, err := why.Explain(ctx, api, s.rule, namespace, name)
	if err != nil {
		return err
	}
	return command.Conclude(s.Stdout, c.output, survey, true)
}

type fitCommand struct{ fit.Command }

func (c *fitCommand) run(ctx context.Context, s *session, names []string) error {
	pod, err := c.ReadPod(s.Process)
	if err != nil {
		return err
	}
	if len(names) > 0 || c.From != "" {
		taken, err := s.snapshot(ctx, names, c.From)
		if err != nil {
			return err
		}
		return c.Show(s.Process, taken, pod)
	}
	api, err := s.connect()
	if err != nil {
		return err
	}
	defer api.Close()
	survey, err := why.Ask(ctx, api, s.rule, pod)
	if err != nil {
		return err
	}
	return command.Conclude(s.Stdout, c.Output, survey, survey.Fits)
}

type inspectCommand struct{ inspect.Command }

func (c *inspectCommand) run(ctx context.Context, s *session, names []string) error {
	taken, err := s.snapshot(ctx, names, c.From)
	if err != nil {
		return err
	}
	return c.Show(s.Process, taken)
}

// snapshot returns the one in a file, or a new one from a node's exporter.
func (s *session) snapshot(ctx context.Context, names []string, from string) (*snapshot.Snapshot, error) {
	switch {
	case from != "" && len(names) == 0:
		return s.LoadSnapshot(from)
	case from != "" || len(names) != 1:
		return nil, usageError("name one node, or a snapshot with --from")
	}
	content, err := s.askExporter(ctx, names[0], "inspect", "--save", "-")
	if err != nil {
		return nil, err
	}
	return snapshot.Decode(content)
}

type doctorCommand struct{ doctor.Command }

func (c *doctorCommand) run(ctx context.Context, s *session, names []string) error {
	if len(names) != 1 {
		return usageError("name one node")
	}
	content, err := s.askExporter(ctx, names[0], "doctor", "-o", "json")
	// doctor exits 1 when it finds a fault, so only its output tells whether it ran.
	var diagnosis doctor.Diagnosis
	if decodeErr := json.Unmarshal(content, &diagnosis); decodeErr == nil {
		return c.Show(s.Process, diagnosis)
	} else if err == nil {
		return fmt.Errorf("read the exporter's diagnosis: %w", decodeErr)
	}
	return err
}
