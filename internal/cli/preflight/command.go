// Package preflight is the command that shows whether a kubelet would start again, and which pods it would kill.
// It has the flags and the output. Start at Command.Judge; the rules are in internal/kubelet/preflight.
package preflight

import (
	"cmp"
	"errors"
	"flag"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Command is the subcommand.
type Command struct {
	output command.Format
	// From is the snapshot's file, if there is one.
	From string
	// Selector chooses Nodes by their labels. It is nil if none was given.
	Selector labels.Selector
	// Question is whole once ReadCandidate has run.
	Question preflight.Question

	configPath  string
	dropInPaths []string
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	c.output.AddFlag(flags, "the `format`: table or json", command.Table, command.JSON)
	flags.StringVar(&c.From, "from", "", "ask the snapshot in this `file` instead of live nodes; - is standard input")
	flags.Func("selector", "ask only the Nodes that match this label `selector`, such as pool=gpu", func(text string) (err error) {
		c.Selector, err = labels.Parse(text)
		return err
	})
	command.AddShorthand(flags, "l", "selector")
	flags.StringVar(&c.configPath, "config", "", "judge this `file` in place of the kubelet's main configuration file; - is standard input")
	flags.Func("drop-in", "judge this `file` as a drop-in of the same name in the kubelet's --config-dir; may be repeated",
		func(path string) error {
			c.dropInPaths = append(c.dropInPaths, path)
			return nil
		})
	flags.BoolVar(&c.Question.Reboot, "reboot", false, "judge a reboot, after which no container runs and no device plugin has registered")
	flags.Func("topology-manager-policy", "the `policy` to restart with: none, best-effort, restricted or single-numa-node",
		c.Question.Topology.Set)
	flags.Func("topology-manager-scope", "the `scope` to restart with: container or pod", c.Question.Scope.Set)
}

// ReadCandidate reads the files of --config and --drop-in.
func (c *Command) ReadCandidate(p command.Process) error {
	paths := append([]string{c.From, c.configPath}, c.dropInPaths...)
	if first := slices.Index(paths, command.Stdin); first >= 0 && slices.Contains(paths[first+1:], command.Stdin) {
		return errors.New("only one of --from, --config and --drop-in can read standard input")
	}
	if c.configPath != "" {
		content, name, err := p.ReadInput(c.configPath, volume.MaxConfigSize)
		if err != nil {
			return err
		}
		c.Question.Main = new(startup.ParseMain(name, content))
	}
	for _, path := range c.dropInPaths {
		content, name, err := p.ReadInput(path, volume.MaxConfigSize)
		if err != nil {
			return err
		}
		c.Question.DropIns = append(c.Question.DropIns, startup.ParseDropIn(filepath.ToSlash(name), content))
	}
	return nil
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
	Error string `json:"error,omitempty"`
}

// Judge returns the answer for the node of a snapshot.
func (c *Command) Judge(taken *snapshot.Snapshot) Node {
	reading, question := taken.Reading, c.Question
	policy := cmp.Or(reading.WaitingPolicy, &reading.Policy)
	knowsPolicy := cmp.Or(question.Topology, policy.Topology) != "" && cmp.Or(question.Scope, policy.Scope) != ""
	hasFiles := question.Main != nil || reading.Config != nil && reading.Config.Unread == ""
	switch {
	case taken.History.Incomplete != nil:
		return Node{Name: taken.Node, Error: taken.History.Incomplete.Error()}
	case !reading.HasPodObjects:
		return Node{Name: taken.Node, Error: "the exporter cannot read Pod objects, so what the pods request is not known"}
	case !knowsPolicy && !hasFiles:
		const remedy = "give --config, or --topology-manager-policy and --topology-manager-scope"
		return Node{Name: taken.Node, Error: "the kubelet's policy is not known: " + remedy}
	}
	result := preflight.Check(taken.Report(), question)
	for _, mismatch := range taken.Mismatches() {
		result.Unjudged = append(result.Unjudged, "a snapshot that contradicts itself: "+mismatch)
	}
	if reading.Config == nil {
		result.Notes = append(result.Notes,
			"This snapshot has only the managers' policies, and not the rest of the kubelet's configuration.")
	} else if !reading.Config.KnowsFlags && len(result.Changes) > 0 {
		result.Notes = append(result.Notes, "The kubelet's flags are not known. The answer assumes that none overrides its files.")
	}
	for _, missing := range taken.Missing {
		switch {
		case reading.WaitingPolicy != nil && strings.Contains(missing, reading.WaitingPolicy.Source):
			// The answer itself names the change that waits.
		case reading.Config == nil:
			// In an old snapshot, only this line tells of an edit that the exporter could not read.
			result.Unjudged = append(result.Unjudged, "what the snapshot lacks: "+missing)
		case reading.ConfigEdit == nil || !strings.HasPrefix(missing, "the kubelet's configuration"):
			result.Notes = append(result.Notes, "Missing: "+missing)
		}
	}
	return Node{Name: taken.Node, Result: &result}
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
		return errors.New(units.Count(unjudged, "node") + " could not be judged")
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
	case !n.IsHarmful():
		out.Line(screen.Yellow, subject+n.Event()+" is not known to be safe")
	default:
		out.Line(screen.Red, subject+n.Event()+" puts "+units.Count(len(n.Casualties), "pod")+" at risk")
	}
	if len(n.Changes) > 0 || n.Obstacle == "" {
		out.Line(screen.Plain, "It would change "+cmp.Or(n.SpellChanges(), "no policy")+".")
	}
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
	out.Notes("What preflight cannot judge", screen.Yellow, n.Unjudged)
	out.Notes("Notes", screen.Dim, n.Notes)
}
