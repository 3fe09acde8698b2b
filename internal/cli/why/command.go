// Package why shows, for every node of a cluster, whether a pod fits there.
package why

import (
	"context"
	"flag"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Command is the subcommand.
type Command struct {
	Output command.Format
	// Selector and AllNamespaces pick many pods.
	Selector      string
	AllNamespaces bool
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.Output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
	flags.StringVar(&c.Selector, "selector", "", "explain the pods that match this label `selector`")
	command.AddShorthand(flags, "l", "selector")
	flags.BoolVar(&c.AllNamespaces, "all-namespaces", false, "explain the pods of every namespace")
	command.AddShorthand(flags, "A", "all-namespaces")
}

// Explain prints the survey for a pod that is in the cluster.
func (c *Command) Explain(ctx context.Context, p command.Process, client *cluster.Client, rule fingerprint.Rule, pod *corev1.Pod) error {
	if err := client.RecallRejections(ctx, pod); err != nil {
		return err
	}
	if result, isAdmitted := survey.OfAdmitted(pod); isAdmitted {
		return command.Conclude(p.Stdout, c.Output, printable{result}, true)
	}
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	result := survey.OfPod(source, rule, pod, survey.Gather(ctx, client, pod))
	return command.Conclude(p.Stdout, c.Output, printable{result}, true)
}

// Print shows a survey as why does.
func Print(out screen.Screen, s survey.Survey) { printable{s}.Print(out) }
