package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/preflight"
)

// execsAtOnce bounds the kubectl processes, and the streams through the API server.
const execsAtOnce = 8

func (s *session) preflightCommand() *cobra.Command {
	var c preflight.Command
	const summary = "Tell whether the kubelet would start again and keep every pod. Exits 0 if that is sure, 1 if not, 2 on an error."
	return newCommand("preflight [NODE...]", summary, c.Flags, func(ctx context.Context, names []string) error {
		if c.Selector != nil && (c.From != "" || len(names) > 0) {
			return usageError{errors.New("--selector cannot be combined with names of nodes or with --from")}
		}
		if err := c.ReadCandidate(s.Process); err != nil {
			return err
		}
		if c.From != "" {
			taken, err := s.snapshot(ctx, names, c.From)
			if err != nil {
				return err
			}
			return c.Show(s.Process, []preflight.Node{c.Judge(taken)})
		}
		names, err := s.nodesToAsk(ctx, names, c.Selector)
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

// nodesToAsk returns the nodes that were named, or that match the selector, or else all that have an object.
func (s *session) nodesToAsk(ctx context.Context, names []string, selector labels.Selector) ([]string, error) {
	if len(names) > 0 {
		return names, nil
	}
	if selector != nil {
		names, err := s.names(ctx, nodeResource, "", selector)
		if err == nil && len(names) == 0 {
			return nil, fmt.Errorf("no Node matches the selector %s", selector)
		}
		return names, err
	}
	names, err := s.names(ctx, topologies, "", labels.Everything())
	if err == nil && len(names) == 0 {
		return nil, errors.New("no node has a NodeResourceTopology object, so no exporter can be asked")
	}
	return names, err
}
