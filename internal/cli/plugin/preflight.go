package plugin

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/workqueue"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/preflight"
)

// execsAtOnce bounds the kubectl processes, and the streams through the API server.
const execsAtOnce = 8

func (s *session) preflightCommand() *cobra.Command {
	var c preflight.Command
	const summary = "Name the pods that a restart of the kubelet would kill. Exits 0 if none, 1 if any, 2 on an error."
	return newCommand("preflight [NODE...]", summary, c.Flags, func(ctx context.Context, names []string) error {
		if c.From != "" {
			taken, err := s.snapshot(ctx, names, c.From)
			if err != nil {
				return err
			}
			return c.Show(s.Process, []preflight.Node{c.Judge(taken)})
		}
		names, err := s.orAllNodes(ctx, names)
		if err != nil {
			return err
		}
		answers := make([]preflight.Node, len(names))
		ctx, stop := command.UntilSignal(ctx)
		defer stop()
		workqueue.ParallelizeUntil(ctx, execsAtOnce, len(names), func(i int) {
			taken, err := s.snapshot(ctx, names[i:i+1], "")
			if err != nil {
				answers[i] = preflight.Node{Name: strings.TrimPrefix(names[i], "node/"), Error: err.Error()}
				return
			}
			answers[i] = c.Judge(taken)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return c.Show(s.Process, answers)
	})
}

// orAllNodes takes no names as those of all nodes that have an object.
func (s *session) orAllNodes(ctx context.Context, names []string) ([]string, error) {
	if len(names) > 0 {
		return names, nil
	}
	names, err := s.names(ctx, topologies, "")
	if err == nil && len(names) == 0 {
		return nil, errors.New("no node has a NodeResourceTopology object, so no exporter can be asked")
	}
	return names, err
}
