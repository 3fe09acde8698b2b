// Package checkup finds a whole cluster's faults, from the API alone. Start at Run.
package checkup

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Status tells how bad a group of findings is.
type Status string

// The statuses, which are those of a node's own doctor.
const (
	Warn Status = "warn"
	Fail Status = "fail"
)

// Result is the answer for the cluster. Its JSON is for scripts, so fields are only ever added.
type Result struct {
	// Healthy tells that nothing failed.
	Healthy bool `json:"healthy"`
	// Checked is the number of nodes.
	Checked int `json:"nodesChecked"`
	// Gate tells whether the API server reaches the gate's webhook.
	Gate     webhook.State `json:"gate"`
	Findings []Group       `json:"findings"`
	// Missing has a line for each thing that may not be listed, with what that costs.
	Missing []string `json:"missing"`
}

// Group is all the places that have one fault.
type Group struct {
	Check   health.Fault `json:"check"`
	Status  Status       `json:"status"`
	Summary string       `json:"summary"`
	Remedy  string       `json:"remedy"`
	// Nodes has the nodes with the fault, and Others anything else: workloads, or a gate.
	Nodes  []Place `json:"nodes,omitempty"`
	Others []Place `json:"others,omitempty"`
}

// Place is where a fault is, and what is particular to it there.
type Place struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// Options narrow the checks.
type Options struct {
	Rule fingerprint.Rule
	// Selector, if set, picks the Nodes to check.
	Selector labels.Selector
	// PoolLabel, if set, is the label that names a node's pool.
	PoolLabel string
}

// Run tests the gate's webhook through the API server, which changes nothing. All else is in the source.
func Run(ctx context.Context, client *cluster.Client, source *cluster.Source, options Options) Result {
	return check(source, webhook.Check(ctx, client, corev1.NamespaceDefault), options, time.Now())
}

func check(source *cluster.Source, gate webhook.Status, options Options, now time.Time) Result {
	infos := slices.DeleteFunc(source.NodeInfos(), func(info *cluster.NodeInfo) bool { return !isChosen(source, info, options.Selector) })
	r := Result{Checked: len(infos), Gate: gate.State, Findings: []Group{}, Missing: slices.Clone(source.Missing)}
	inspector := source.Inspector(options.Rule, now)
	for _, info := range infos {
		for _, finding := range inspector.Findings(info) {
			group := r.groupOf(finding)
			group.Nodes = append(group.Nodes, Place{info.Name, finding.Detail})
		}
	}
	r.checkPools(infos, options.PoolLabel)
	r.checkGate(source, gate, now)
	if gate.State == webhook.NotInstalled {
		r.checkSchedulers(infos)
	}
	slices.SortFunc(r.Findings, func(a, b Group) int { return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(a.Check, b.Check)) })
	r.Healthy = !slices.ContainsFunc(r.Findings, func(g Group) bool { return g.Status == Fail })
	return r
}

func isChosen(source *cluster.Source, info *cluster.NodeInfo, selector labels.Selector) bool {
	if info.Node == nil {
		return source.HidesNodes
	}
	// The exporter runs on Linux alone.
	return info.Node.Labels[corev1.LabelOSStable] != string(corev1.Windows) &&
		(selector == nil || selector.Matches(labels.Set(info.Node.Labels)))
}

// groupOf returns the group that a finding belongs in, and adds it if there is none.
func (r *Result) groupOf(finding health.Finding) *Group {
	status := Warn
	if finding.IsFailure {
		status = Fail
	}
	i := slices.IndexFunc(r.Findings, func(g Group) bool { return g.Check == finding.Fault && g.Status == status })
	if i < 0 {
		i = len(r.Findings)
		r.Findings = append(r.Findings, Group{
			Check: finding.Fault, Status: status, Summary: finding.Fault.Summary(), Remedy: finding.Fault.Remedy(),
		})
	}
	return &r.Findings[i]
}

func (r *Result) addOther(name string, finding health.Finding) {
	group := r.groupOf(finding)
	group.Others = append(group.Others, Place{name, finding.Detail})
}

// Nodes names the nodes that have a finding, those that fail first. One with several is named for each.
func (r Result) Nodes() (names []string) {
	for _, group := range r.Findings {
		for _, place := range group.Nodes {
			names = append(names, place.Name)
		}
	}
	return names
}
