package plugin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit/clusterwide"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/dryrun"
)

func (s *session) nodesCommand() *cobra.Command {
	var c nodes.Command
	const summary = "Show each node's policy, health and free resources."
	return newCommand("nodes [NODE...]", summary, c.Flags, func(ctx context.Context, names []string) error {
		client, err := s.connect()
		if err != nil {
			return err
		}
		c.Names = names
		return c.Show(ctx, s.Process, client, s.rule)
	})
}

func (s *session) fitCommand() *cobra.Command {
	var c fit.Command
	const summary = "Tell where a pod would fit, or ask one node. Exits 0 if it fits, 1 if not, 2 on an error."
	return newCommand("fit [NODE] -f FILE", summary, c.Flags, func(ctx context.Context, names []string) error {
		if c.From != "" {
			return s.fitSnapshot(ctx, &c, names)
		}
		return s.fitCluster(ctx, &c, names)
	})
}

// fitSnapshot goes by the two files alone, so it needs no kubeconfig.
func (s *session) fitSnapshot(ctx context.Context, c *fit.Command, names []string) error {
	w, err := c.ReadWorkload(s.Process, s.overrides.Context.Namespace)
	if err != nil {
		return err
	}
	taken, err := s.snapshot(ctx, names, c.From)
	if err != nil {
		return err
	}
	return c.Show(s.Process, taken, w)
}

// fitCluster asks the API server which pods it would create, and then asks one node or all about those.
func (s *session) fitCluster(ctx context.Context, c *fit.Command, names []string) error {
	// A kubeconfig that gives no namespace gives no cluster either, and connect has the better message for that.
	namespace, _ := s.namespace()
	w, err := c.ReadWorkload(s.Process, namespace)
	if err != nil {
		return err
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	for i := range w.Templates {
		if err := dryrun.Complete(ctx, client.Core, &w.Templates[i]); err != nil {
			return err
		}
	}
	if len(names) > 0 {
		taken, err := s.snapshot(ctx, names, "")
		if err != nil {
			return err
		}
		return c.Show(s.Process, taken, w)
	}
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	return clusterwide.Show(s.Process, c, source, s.rule, w)
}

func (s *session) inspectCommand() *cobra.Command {
	var c inspect.Command
	const summary = "Show a node's zones, who holds what, and which pods are misaligned."
	return newCommand("inspect NODE", summary, c.Flags, func(ctx context.Context, names []string) error {
		taken, err := s.snapshot(ctx, names, c.From)
		if err != nil {
			return err
		}
		return c.Show(s.Process, taken)
	})
}

// snapshot returns the one in a file, or a new one from a node's exporter.
func (s *session) snapshot(ctx context.Context, names []string, from string) (*snapshot.Snapshot, error) {
	switch {
	case from != "" && len(names) == 0:
		return s.LoadSnapshot(from)
	case from != "" || len(names) != 1:
		return nil, usageError{errors.New("name one node, or a snapshot with --from")}
	}
	content, err := s.askExporter(ctx, names[0], "inspect", "--save", "-")
	if err != nil {
		return nil, err
	}
	return snapshot.Decode(content)
}
