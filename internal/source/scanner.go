// Package source takes readings of a node, for the daemon and the subcommands alike.
//
// It calls the kubelet only where the answer can have changed. Where the state files can be read, they show an
// admission as soon as List does, and the Pod objects show every other step of a pod's life.
package source

import (
	"context"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// The kubelet allows all its clients together 100 calls a second, and 10 at once. This stays under half in any second.
const (
	callsPerSecond = 40
	callsAtOnce    = 8
)

// Sources is a set of things to read.
type Sources uint8

// The sources.
const (
	// KubeletFiles tells that the state files or the socket have changed. What they show may call for more.
	KubeletFiles Sources = 1 << iota
	List
	Allocatable
	// Configuration is sysfs and the kubelet's policies.
	Configuration

	Everything = KubeletFiles | List | Allocatable | Configuration
)

// Options say where a node's sources are.
type Options struct {
	Socket     string
	SysfsRoot  string
	KubeletDir string
	// CheckRelay is set where KubeletDir holds a relay's copies. It returns why they cannot be taken as current, or nil.
	// It is called in each scan, so it must not block.
	CheckRelay func() error
	Policy     PolicySources
}

// Scanner reads one node, again and again. It is not safe for concurrent use.
type Scanner struct {
	options Options
	kubelet Kubelet
	files   *checkpoint.Reader
	policy  policyKeeper
	// last has the latest value of each source.
	last      node.Reading
	nodes     []kube.Node
	published node.Policy
	relayErr  error

	// due holds the sources that have been requested and not read yet.
	due     Sources
	calls   *rate.Limiter
	err     error
	outage  backoff.Outage
	retryAt time.Time
}

// New returns a scanner that has read nothing yet.
func New(options Options) *Scanner {
	return NewWithKubelet(options, newSocket(options.Socket))
}

// NewWithKubelet is New with another way to reach the kubelet than its socket.
func NewWithKubelet(options Options, kubelet Kubelet) *Scanner {
	return &Scanner{
		options: options, kubelet: kubelet, files: checkpoint.NewReader(options.KubeletDir), policy: policyKeeper{PolicySources: options.Policy},
		due: Everything, calls: rate.NewLimiter(callsPerSecond, callsAtOnce),
	}
}

// Close drops the connection to the kubelet.
func (s *Scanner) Close() error {
	return s.kubelet.Close()
}

// RecallPolicy takes the policy that an earlier run published, and when. Call it before the first scan.
func (s *Scanner) RecallPolicy(published node.Policy, at time.Time) {
	// An older one is that of an earlier kubelet.
	if at.After(s.kubelet.Started()) {
		s.published = published
	}
}

// Request makes a scan read some sources: the next scan, unless the kubelet has to be spared until CallsDueAt.
func (s *Scanner) Request(sources Sources) {
	s.due |= sources
}

// CallsDueAt returns when a scan may make the calls that have been put off, or zero if there are none.
func (s *Scanner) CallsDueAt(now time.Time) time.Time {
	if s.due&^KubeletFiles == 0 {
		return time.Time{}
	}
	return backoff.Latest(s.retryAt, backoff.WhenAllowed(s.calls, now, s.callsDue()))
}

func (s *Scanner) callsDue() int {
	if s.due&Allocatable != 0 {
		return 2
	}
	return 1
}

// PolicyRetryAt returns when a scan will try again to read the policies, or zero. That failure does not fail a scan.
func (s *Scanner) PolicyRetryAt() time.Time {
	return s.policy.retryAt
}

// Scan reads what is due, and takes the rest from earlier scans. The caller takes the cluster's state first, so that
// the kubelet's reply is the newer of the two.
//
// While the kubelet fails, Scan returns that error beside a reading without List, since Pods still come and go.
func (s *Scanner) Scan(ctx context.Context, cluster kube.Cluster) (*node.Reading, error) {
	r := &s.last
	r.Objects, r.HasObjects, r.ObjectsAreStale = cluster.Pods.Items, cluster.Pods.IsReadable(), cluster.Pods.IsStale()
	r.SkippedList, r.SkippedAllocatable = true, true
	if !reflect.DeepEqual(cluster.Node.Items, s.nodes) {
		s.nodes, s.due = cluster.Node.Items, s.due|Allocatable
		for _, object := range s.nodes {
			r.NodeAllocatable = object.Allocatable
		}
	}
	if s.due&KubeletFiles != 0 {
		s.readKubeletFiles()
	} else {
		// A file's event can come after the Pod's. Then a finished pod would free what a successor of its name holds.
		s.readState()
	}
	var listed []node.PodResources
	if now := time.Now(); s.due != 0 && !s.CallsDueAt(now).After(now) {
		s.calls.ReserveN(now, s.callsDue())
		if listed, s.err = s.askKubelet(ctx); s.err != nil {
			s.retryAt = time.Now().Add(s.outage.Fail())
		} else {
			s.outage.End()
		}
	}
	if retryAt := s.policy.retryAt; !retryAt.IsZero() && !time.Now().Before(retryAt) {
		s.refreshPolicy(ctx, s.nodes)
	}
	reading := *r
	reading.At, reading.Listed = time.Now(), listed
	return &reading, s.err
}

// readKubeletFiles also requests the calls that the files cannot stand in for.
func (s *Scanner) readKubeletFiles() {
	s.due &^= KubeletFiles
	s.readState()
	if !s.last.State.ShowsAdmissions() {
		s.due |= List | Allocatable
	} else if !s.last.TrustsObjects() {
		s.due |= List
	}
	if !s.kubelet.Started().Equal(s.last.KubeletStarted) {
		s.due, s.retryAt = s.due|List|Allocatable|Configuration, time.Time{}
	}
}

func (s *Scanner) readState() {
	state, pluginsChanged := s.files.Read()
	if pluginsChanged {
		s.due |= Allocatable
	}
	if s.options.CheckRelay != nil {
		if s.relayErr = s.options.CheckRelay(); s.relayErr != nil {
			state.Stale, state.Problems = state.Read, []string{s.relayErr.Error()}
		}
	}
	s.last.State = state
}

// askKubelet calls for allocatable before List. A kubelet that has filled the first has restored what pods hold.
func (s *Scanner) askKubelet(ctx context.Context) ([]node.PodResources, error) {
	r, asksAllocatable := &s.last, s.due&Allocatable != 0
	allocatable := r.Allocatable
	var err error
	if asksAllocatable {
		if allocatable, err = s.kubelet.Allocatable(ctx); err != nil {
			return nil, err
		}
	}
	listed, started, err := s.kubelet.List(ctx)
	if err != nil {
		return nil, err
	}
	if !started.Equal(r.KubeletStarted) {
		r.KubeletStarted, s.due = started, s.due|Allocatable|Configuration
	}
	if s.due&Configuration != 0 {
		s.refreshPolicy(ctx, s.nodes)
		if err := s.readMachine(); err != nil {
			return nil, err
		}
	}
	if s.due &^= List | Configuration; asksAllocatable {
		s.due &^= Allocatable
	}
	s.readState()
	r.Allocatable, r.SkippedList, r.SkippedAllocatable = allocatable, false, !asksAllocatable
	return listed, nil
}

func (s *Scanner) refreshPolicy(ctx context.Context, nodes []kube.Node) {
	s.policy.refresh(ctx, runningKubelet{started: s.last.KubeletStarted, nodes: nodes, published: s.published})
	s.last.Policy = s.policy.policy()
}

func (s *Scanner) readMachine() error {
	machine, err := sysfs.Read(s.options.SysfsRoot)
	if err != nil {
		return err
	}
	hasSameCPUs := slices.EqualFunc(machine.Zones, s.last.Machine.Zones, func(a, b node.Zone) bool { return slices.Equal(a.CPUs, b.CPUs) })
	if machine.Cores = s.last.Machine.Cores; !hasSameCPUs {
		if machine.Cores, err = sysfs.ReadCores(s.options.SysfsRoot, machine); err != nil {
			return err
		}
	}
	s.last.Machine = machine
	return nil
}

// Warnings tells which sources the last scan went without.
func (s *Scanner) Warnings() []string {
	warnings := s.policy.warnings()
	if s.relayErr != nil {
		return append(warnings, "the copies of the kubelet's state files are stale, so the kubelet is asked instead: "+s.relayErr.Error())
	}
	for _, problem := range s.last.State.Problems {
		warnings = append(warnings, "a state file of the kubelet cannot be read, so it counts as it last was, if it ever could be: "+problem)
	}
	return warnings
}

// Policy reads the kubelet's policies alone. With an error, it still returns what the settings tell.
func (s *Scanner) Policy(ctx context.Context, nodes []kube.Node) (node.Policy, error) {
	s.refreshPolicy(ctx, nodes)
	return s.last.Policy, s.policy.problem()
}
