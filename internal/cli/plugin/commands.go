package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/doctor"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit/clusterwide"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/nodes"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/why"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func (s *session) nodesCommand() *cobra.Command {
	var c nodes.Command
	const summary = "Show each node's free resources, and whether its fingerprint is the scheduler's."
	return newCommand("nodes [NODE...]", summary, c.Flags, func(ctx context.Context, names []string) error {
		client, err := s.connect()
		if err != nil {
			return err
		}
		c.Names = names
		return c.Show(ctx, s.Process, client, s.rule)
	})
}

func (s *session) whyCommand() *cobra.Command {
	var c why.Command
	const summary = "Explain a Pending or rejected pod, with the nodes grouped by cause."
	return newCommand("why POD", summary, c.Flags, func(ctx context.Context, names []string) error {
		if len(names) != 1 {
			return usageError{errors.New("name one pod")}
		}
		client, err := s.connect()
		if err != nil {
			return err
		}
		name, err := s.podName(names[0])
		if err != nil {
			return err
		}
		return c.Explain(ctx, s.Process, client, s.rule, name)
	})
}

// podName takes NAME, kubectl's pod/NAME, or NAMESPACE/NAME as these commands print it.
func (s *session) podName(arg string) (node.PodName, error) {
	prefix, name, hasPrefix := strings.Cut(arg, "/")
	if !hasPrefix {
		name = arg
	} else if prefix != "pod" && prefix != "pods" {
		return node.PodName{Namespace: prefix, Name: name}, nil
	}
	namespace, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.rules, &s.overrides).Namespace()
	return node.PodName{Namespace: namespace, Name: name}, err
}

func (s *session) fitCommand() *cobra.Command {
	var c fit.Command
	const summary = "Tell where a pod would fit, or ask one node. Exits 0 if it fits, 1 if not, 2 on an error."
	return newCommand("fit [NODE] -f FILE", summary, c.Flags, func(ctx context.Context, names []string) error {
		workload, err := c.ReadWorkload(s.Process)
		if err != nil {
			return err
		}
		if len(names) > 0 || c.From != "" {
			taken, err := s.snapshot(ctx, names, c.From)
			if err != nil {
				return err
			}
			return c.Show(s.Process, taken, workload)
		}
		client, err := s.connect()
		if err != nil {
			return err
		}
		source, err := cluster.Load(ctx, client)
		if err != nil {
			return err
		}
		return clusterwide.Show(s.Process, &c, source, s.rule, workload)
	})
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

func (s *session) doctorCommand() *cobra.Command {
	var c doctor.Command
	const summary = "Check a node's set-up, and give a remedy for each fault. Exits 1 if a check fails."
	return newCommand("doctor NODE", summary, c.Flags, func(ctx context.Context, names []string) error {
		if len(names) != 1 {
			return usageError{errors.New("name one node")}
		}
		content, err := s.askExporter(ctx, names[0], "doctor", "-o", "json")
		// doctor exits 1 when it finds a fault, so only its output tells whether it ran.
		var diagnosis doctor.Diagnosis
		if decodeErr := json.Unmarshal(content, &diagnosis); decodeErr != nil {
			return cmp.Or(err, fmt.Errorf("read the exporter's diagnosis: %w", decodeErr))
		}
		return c.Show(s.Process, diagnosis)
	})
}
