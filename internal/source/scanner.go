// Package source takes vetted readings of a node, for the daemon and the subcommands alike.
package source

import (
	"context"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

// Options say where a node's sources are, and how to account for them.
type Options struct {
	Socket     string
	SysfsRoot  string
	KubeletDir string
	// CheckRelay is set where KubeletDir holds a relay's copies. It returns why they cannot be taken as current, or nil.
	// It is called in each scan, so it must not block.
	CheckRelay func() error
	Policy     PolicySources
	Settings   accounting.Settings
}

// Scanner reads one node, again and again. It is not safe for concurrent use.
type Scanner struct {
	options Options
	kubelet *podres.Client
	judge   *vetting.Judge
	policy  policyKeeper
	machine node.Machine
	// stale tells that the slow sources are due: sysfs, the kubelet's configuration, and its state files.
	stale          bool
	kubeletStarted time.Time
	stateProblems  []string
}

// New returns a scanner that has read nothing yet.
func New(options Options) *Scanner {
	return &Scanner{
		options: options,
		kubelet: podres.NewClient(options.Socket),
		judge:   vetting.NewJudge(options.Settings.Rule),
		policy:  policyKeeper{PolicySources: options.Policy},
		stale:   true,
	}
}

// Close drops the connection to the kubelet.
func (s *Scanner) Close() error {
	return s.kubelet.Close()
}

// Refresh makes the next scan read the slow sources too, as one does by itself after a restart of the kubelet.
func (s *Scanner) Refresh() {
	s.stale = true
}

// Scan reads the node. The caller takes pods first, so that the kubelet's reply is the newer of the two.
// The result may be torn: its Verdict tells.
func (s *Scanner) Scan(ctx context.Context, pods kube.State[node.Pod], nodes []kube.Node) (accounting.Input, error) {
	snapshot, err := s.kubelet.Read(ctx)
	if err != nil {
		return accounting.Input{}, err
	}
	r := &node.Reading{
		At:             time.Now(),
		KubeletStarted: snapshot.Started,
		HasObjects:     pods.Status == kube.Current,
		Objects:        pods.Items,
		Listed:         FromList(snapshot.Pods),
		Allocatable:    FromAllocatable(snapshot.Allocatable),
	}
	for _, n := range nodes {
		r.NodeAllocatable = n.Allocatable
	}
	s.stale = s.stale || !snapshot.Started.Equal(s.kubeletStarted)
	s.kubeletStarted = snapshot.Started
	wasStale := s.stale
	if retryAt := s.RetryAt(); s.stale || !retryAt.IsZero() && !r.At.Before(retryAt) {
		s.policy.refresh(ctx, runningKubelet{started: s.kubeletStarted, nodes: nodes})
	}
	if s.stale {
		if s.machine, err = sysfs.Read(s.options.SysfsRoot); err != nil {
			return accounting.Input{}, err
		}
		if s.machine.Cores, err = sysfs.ReadCores(s.options.SysfsRoot, s.machine); err != nil {
			return accounting.Input{}, err
		}
		s.stale = false
	}
	r.Machine, r.Policy = s.machine, s.policy.policy()
	verdict := s.judge.Review(r)
	// Every pod's end tears a reading, and parsing the state files for it would delay the next one.
	if wasStale || verdict.Torn == nil && accounting.NeedsState(r) {
		r.State = checkpoint.Read(s.options.KubeletDir)
		s.stateProblems = r.State.Problems
	}
	return accounting.Input{Reading: r, Verdict: verdict, Settings: s.options.Settings}, nil
}

// RetryAt returns when a scan will next try a source that failed without failing the scan, or zero.
func (s *Scanner) RetryAt() time.Time {
	return s.policy.retryAt
}

// Warnings tells which sources the last scan went without.
func (s *Scanner) Warnings() []string {
	var warnings []string
	for _, problem := range s.stateProblems {
		warnings = append(warnings, "a state file of the kubelet is of no use, so what init containers hold there is not counted: "+problem)
	}
	return append(warnings, s.policy.warnings()...)
}

// Policy reads the kubelet's policies alone. With an error, it still returns what the settings tell.
func (s *Scanner) Policy(ctx context.Context, nodes []kube.Node) (node.Policy, error) {
	s.policy.refresh(ctx, runningKubelet{started: s.kubeletStarted, nodes: nodes})
	return s.policy.policy(), s.policy.problem()
}
