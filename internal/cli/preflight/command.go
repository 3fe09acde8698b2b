// Package preflight shows which pods a restart of the kubelet would kill.
package preflight

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Command is the subcommand.
type Command struct {
	output command.Format
	// From is the snapshot's file, if there is one.
	From   string
	policy node.TopologyPolicy
	scope  node.Scope
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
	flags.StringVar(&c.From, "from", "", "ask the snapshot in this `file` instead of live nodes; - is standard input")
	flags.Func("topology-manager-policy", "the `policy` to restart with: none, best-effort, restricted or single-numa-node", c.policy.Set)
	flags.Func("topology-manager-scope", "the `scope` to restart with: container or pod", c.scope.Set)
}

// Result is what preflight shows. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	// Safe tells that every node was judged, and would keep all its pods.
	Safe  bool   `json:"safe"`
	Nodes []Node `json:"nodes"`
}

// Node is the answer for one node, or in Error why there is none.
type Node struct {
	Name string `json:"name"`
	*preflight.Result
	// Notes has what the answer could not take into account.
	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"`
}

// Judge returns the answer for the node of a snapshot. The flags count for more than the files that wait there.
func (c *Command) Judge(taken *snapshot.Snapshot) Node {
	next := preflight.Next(taken.Reading)
	next.Topology = cmp.Or(c.policy, next.Topology)
	next.Scope = cmp.Or(c.scope, next.Scope)
	switch {
	case taken.History.Incomplete != nil:
		return Node{Name: taken.Node, Error: taken.History.Incomplete.Error()}
	case !taken.Reading.HasPodObjects:
		return Node{Name: taken.Node, Error: "the exporter cannot read Pod objects, so what the pods request is not known"}
	case next.Topology == "" || next.Scope == "":
		return Node{Name: taken.Node, Error: "the kubelet's policy is not known: give --topology-manager-policy and --topology-manager-scope"}
	}
	report := taken.Report()
	n := Node{Name: taken.Node, Result: new(preflight.Check(report, next))}
	if strings.HasPrefix(taken.Reading.Policy.Source, "https://") {
		n.Notes = append(n.Notes, "The exporter asks /configz, and so does not see a change that waits in the kubelet's files.")
	}
	for _, pod := range report.Pods {
		if pod.Doubt != ledger.NoDoubt {
			n.Notes = append(n.Notes, fmt.Sprintf("Pod %s is in doubt, and is judged by what it is known to hold.", pod.Name))
		}
	}
	for _, missing := range taken.Missing {
		// The answer itself names a change that waits.
		if taken.Reading.WaitingPolicy == nil || !strings.Contains(missing, taken.Reading.WaitingPolicy.Source) {
			n.Notes = append(n.Notes, "Missing: "+missing)
		}
	}
	return n
}

// Show prints the answers. It returns command.ErrReported if a restart is not safe, and another error if a node has no answer.
func (c *Command) Show(p command.Process, nodes []Node) error {
	result := Result{Safe: true, Nodes: nodes}
	unjudged := 0
	for _, n := range nodes {
		if n.Error != "" {
			unjudged++
		}
		if n.Error != "" || !n.IsSafe() {
			result.Safe = false
		}
	}
	err := command.Conclude(p.Stdout, c.output, result, result.Safe)
	if unjudged > 0 && errors.Is(err, command.ErrReported) {
		return errors.New(screen.Count(unjudged, "node") + " could not be judged")
	}
	return err
}

// Print shows each node's verdict, with its casualties below.
func (r Result) Print(out screen.Screen) {
	for i, n := range r.Nodes {
		if i > 0 {
			out.Line(screen.Plain, "")
		}
		n.print(out)
	}
}

func (n Node) print(out screen.Screen) {
	subject := "Node " + n.Name + ": "
	switch {
	case n.Error != "":
		out.Line(screen.Yellow, subject+"no answer: "+n.Error)
		return
	case n.IsSafe():
		out.Line(screen.Green, subject+n.Summary())
	case n.Obstacle != "":
		out.Line(screen.Red, subject+n.Obstacle)
	default:
		out.Line(screen.Red, subject+"a restart puts "+screen.Count(len(n.Casualties), "pod")+" at risk")
	}
	out.Line(screen.Plain, "It would change "+cmp.Or(n.SpellChanges(), "no policy")+".")
	var rows []screen.Row
	for _, c := range n.Casualties {
		fate := "would be killed"
		if !c.IsCertain {
			fate = "may be killed"
		}
		cause := c.Detail
		if c.Container != "" {
			cause = "container " + c.Container + ": " + cause
		}
		rows = append(rows, screen.Cells("", c.Pod.String(), fate, string(c.Reason)+": "+cause))
	}
	out.Table(nil, rows)
	out.Notes("What this answer cannot tell", screen.Yellow, n.Notes)
}
