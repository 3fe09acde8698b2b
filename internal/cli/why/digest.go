package why

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// ExplainAll prints one entry for each owner and cause among some pods.
func (c *Command) ExplainAll(ctx context.Context, p command.Process, client *cluster.Client, rule fingerprint.Rule,
	pods []*corev1.Pod) error {
	if err := client.RecallRejections(ctx, pods...); err != nil {
		return err
	}
	result := survey.Sort(pods)
	if len(result.Entries) > 0 {
		source, err := cluster.Load(ctx, client)
		if err != nil {
			return err
		}
		result.Explain(ctx, client, source, rule)
	}
	return command.Conclude(p.Stdout, c.Output, digest{result}, true)
}

type digest struct{ survey.Digest }

// Print shows a lone entry with its nodes, and several with their causes alone.
func (d digest) Print(out screen.Screen) {
	waiting := 0
	for _, entry := range d.Entries {
		waiting += len(entry.Pods)
		owner := cmp.Or(entry.Owner, "No owner") + " in " + entry.Namespace
		out.Line(screen.Bold, owner+": "+units.Count(len(entry.Pods), "pod")+" like this one")
		if len(d.Entries) == 1 {
			printable{entry.Survey}.Print(out)
		} else {
			printable{entry.Survey}.printLead(out)
		}
		out.Line(screen.Plain, "")
	}
	out.Line(screen.Bold, units.Count(waiting, "pod")+" Pending or rejected, and "+units.Count(d.Admitted, "pod")+" admitted")
	if len(d.Entries) > 1 {
		out.Line(screen.Dim, "`kubectl nrt why NAMESPACE/POD` shows every node's answer for one of them.")
	}
}
