package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor/clusterwide"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/gather"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
)

func (s *session) doctorCommand() *cobra.Command {
	var one doctor.Command
	var all clusterwide.Command
	addFlags := func(flags *flag.FlagSet) {
		one.Flags(flags)
		all.Flags(flags)
	}
	const summary = "Check the cluster, or one node's set-up, and give a remedy for each fault. Exits 1 if a check fails."
	return newCommand("doctor [NODE]", summary, addFlags, func(ctx context.Context, names []string) error {
		if len(names) > 1 {
			return usageError{errors.New("name one node, or none for the cluster")}
		}
		if len(names) == 0 {
			client, err := s.connect()
			if err != nil {
				return err
			}
			return all.Show(ctx, s.Process, one.Output, client, s.rule)
		}
		content, err := s.askExporter(ctx, names[0], "doctor", "-o", "json")
		// doctor exits 1 when it finds a fault, so only its output tells whether it ran.
		var diagnosis nodecheck.Diagnosis
		if decodeErr := json.Unmarshal(content, &diagnosis); decodeErr != nil {
			return cmp.Or(err, fmt.Errorf("read the exporter's diagnosis: %w", decodeErr))
		}
		return one.Show(s.Process, diagnosis)
	})
}

func (s *session) gatherCommand() *cobra.Command {
	var c gather.Command
	c.AskExporter = s.askExporter
	const summary = "Write one archive for a ticket, with snapshots of the named nodes. It holds no Secret and no environment value."
	return newCommand("gather [NODE...]", summary, c.Flags, func(ctx context.Context, names []string) error {
		client, err := s.connect()
		if err != nil {
			return err
		}
		for _, name := range names {
			c.Nodes = append(c.Nodes, strings.TrimPrefix(name, "node/"))
		}
		ctx, stop := command.UntilSignal(ctx)
		defer stop()
		return c.Run(ctx, s.Process, client, s.rule)
	})
}
