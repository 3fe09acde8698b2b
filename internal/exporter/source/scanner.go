// Package source reads a node, for the daemon and the subcommands alike. Each source has a package below this one. Start
// at Scanner, which combines them into a node.Reading.
//
// A scan has two steps. Look reads the state files and the cached API objects, which is cheap, and tells which calls to
// the kubelet are needed besides. Ask makes those calls. The caller decides when, because the kubelet has one rate limit
// for all of its clients.
package source

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Sources is a set of things for Ask to read.
type Sources uint8

// The sources. Ask calls List whichever of them it is given.
const (
	List Sources = 1 << iota
	Allocatable
	// Configuration is sysfs and the kubelet's policies.
	Configuration

	Everything = List | Allocatable | Configuration
)

// Relay is the container that copies the kubelet's files to where the exporter can read them.
type Relay interface {
	// LastBeat returns the time up to which the copies are known to be current, or why they are not. It must not block.
	LastBeat() (time.Time, error)
}

// Options say where a node's sources are.
type Options struct {
	Socket     string
	SysfsRoot  string
	KubeletDir string
	// Relay is set where KubeletDir holds a relay's copies.
	Relay  Relay
	Policy PolicySources
	// HungUp, if set, is called from another goroutine when the kubelet closes the connection.
	HungUp func()
}

// Scanner reads one node, again and again. It is not safe for concurrent use.
type Scanner struct {
	options Options
	kubelet Kubelet
	files   *checkpoint.Reader
	policy  policyKeeper
	// last has the latest value of each source.
	last  node.Reading
	nodes []kube.Node
	// relayErr is why the copies are stale, and relayedAt the relay's last good heartbeat.
	relayErr  error
	relayedAt time.Time
	// foundChange is the result of the last Look.
	foundChange bool
}

// New returns a scanner that has read nothing yet.
func New(options Options) *Scanner {
	return NewWithKubelet(options, newSocket(options.Socket, options.HungUp))
}

// NewWithKubelet is New with another way to reach the kubelet than its socket.
func NewWithKubelet(options Options, kubelet Kubelet) *Scanner {
	return &Scanner{
		options: options, kubelet: kubelet, files: checkpoint.NewReader(options.KubeletDir), policy: newPolicyKeeper(options.Policy),
	}
}

// Close drops the connection to the kubelet.
func (s *Scanner) Close() error {
	return s.kubelet.Close()
}

// RecallPolicy takes the policy that an earlier run published, and when. Call it before the first scan.
func (s *Scanner) RecallPolicy(published node.Policy, at time.Time) {
	// An object that is older than the running kubelet has the policy of an earlier one.
	if at.After(s.kubelet.Started()) {
		s.policy.published = published
	}
}

// HasNewKubelet tells whether the socket has been replaced since the kubelet last answered, as happens at a restart.
func (s *Scanner) HasNewKubelet() bool {
	return !s.kubelet.Started().Equal(s.last.KubeletStarted)
}

// Look begins a scan, and returns what the kubelet has to be asked. hadEvent tells that a file in the kubelet's directory
// has changed.
//
// The state files are read every time, even without an event, and after the Pod objects. The event for a file can arrive
// later than that for a Pod. With an old file, a finished pod would seem to free what a new pod of the same name already
// holds.
func (s *Scanner) Look(cluster kube.ViewState, hadEvent bool) Sources {
	r := &s.last
	r.PodObjects = cluster.Pods.Items
	r.HasPodObjects = cluster.Pods.IsReadable()
	r.PodObjectsAreStale = cluster.Pods.IsStale()
	r.Listed, r.SkippedList, r.SkippedAllocatable = nil, true, true
	wasWaiting := s.relayErr != nil || s.policy.isEarly()
	change := s.readState()
	s.foundChange = change != checkpoint.Unchanged || wasWaiting || s.relayErr != nil
	nodeChanged := s.readNode(cluster.Node.Items)
	s.policy.catchUp(r.KubeletStarted)

	switch {
	case s.HasNewKubelet():
		return Everything
	case change == checkpoint.PluginsChanged, nodeChanged, hadEvent && !r.State.ShowsAdmissions():
		return List | Allocatable
	// Without current Pod objects, only List shows that a pod was deleted by force.
	case !r.TrustsPodObjects():
		return List
	}
	return 0
}

// FoundChange is false if the last Look is sure that the node's files say what they did before.
func (s *Scanner) FoundChange() bool { return s.foundChange }

func (s *Scanner) readNode(nodes []kube.Node) (changed bool) {
	changed = !reflect.DeepEqual(nodes, s.nodes)
	s.nodes = nodes
	for _, object := range nodes {
		s.last.NodeAllocatable = object.Allocatable
		s.last.KubeletVersion = object.KubeletVersion
		s.last.BootID = object.BootID
	}
	return changed
}

func (s *Scanner) readState() (change checkpoint.Change) {
	relay := s.options.Relay
	if relay == nil {
		s.last.State, change = s.files.Read()
		return change
	}
	beat, err := relay.LastBeat()
	s.relayErr = err
	if err == nil {
		s.relayedAt = beat
	}
	state, change := s.files.Read()
	damaged := state.AsOf
	state.AsOf = map[node.StateFile]time.Time{}
	for _, file := range node.StateFiles {
		state.AsOf[file] = s.relayedAt
		// A damaged copy keeps what it last said, which is only as new as the relay's heartbeat was then.
		if _, isDamaged := damaged[file]; isDamaged {
			state.AsOf[file] = s.last.State.AsOf[file]
		}
	}
	// While the relay is down, a file that has no copy may still exist on the node, so all of them count as stale.
	if s.relayErr != nil {
		state.Stale = node.StateFiles
		state.Problems = []string{s.relayErr.Error()}
	}
	s.last.State = state
	return change
}

// Ask adds the kubelet's replies to the scan. If it fails, the scan is still of use, because it has the new Pod objects.
func (s *Scanner) Ask(ctx context.Context, sources Sources) error {
	r := &s.last
	allocatable := r.Allocatable
	// Ask this before List. A starting kubelet fills this reply only after it has restored what pods hold, so a List that
	// follows a full reply can be trusted.
	if sources&Allocatable != 0 {
		reply, err := s.kubelet.Allocatable(ctx)
		if err != nil {
			r.KubeletIsDown = isDown(err)
			return err
		}
		allocatable = reply
	}
	listed, started, err := s.kubelet.List(ctx)
	r.KubeletIsDown = isDown(err)
	if err != nil {
		return err
	}
	if sources&Configuration != 0 || !started.Equal(r.KubeletStarted) {
		s.policy.refresh(ctx, started, s.nodes)
		if err := s.readMachine(); err != nil {
			return err
		}
	}
	r.KubeletStarted = started
	r.Listed, r.SkippedList = listed, false
	r.Allocatable, r.SkippedAllocatable = allocatable, sources&Allocatable == 0
	return nil
}

func (s *Scanner) readMachine() error {
	machine, err := sysfs.Read(s.options.SysfsRoot)
	if err != nil {
		return err
	}
	// Reading the cores opens several files for each CPU, so it is done only when the online CPUs have changed.
	machine.Cores = s.last.Machine.Cores
	if !slices.EqualFunc(machine.Zones, s.last.Machine.Zones, func(a, b node.Zone) bool { return slices.Equal(a.CPUs, b.CPUs) }) {
		machine.Cores, err = sysfs.ReadCores(s.options.SysfsRoot, machine)
		if err != nil {
			return err
		}
	}
	s.last.Machine = machine
	return nil
}

// Reading ends a scan. A source that this scan did not read has its value from an earlier one.
func (s *Scanner) Reading() *node.Reading {
	reading := s.last
	reading.At = time.Now()
	reading.Policy = s.policy.policy()
	reading.WaitingPolicy = s.policy.waiting
	reading.Config = s.policy.written.config
	reading.ConfigEdit = s.policy.written.edit
	return &reading
}

// Scan reads every source.
func (s *Scanner) Scan(ctx context.Context, cluster kube.ViewState) (*node.Reading, error) {
	s.Look(cluster, true)
	err := s.Ask(ctx, Everything)
	return s.Reading(), err
}

// RelayErr returns why the relay's copies were stale in the last scan, or nil.
func (s *Scanner) RelayErr() error { return s.relayErr }

// Warnings tells which sources the last scan went without.
func (s *Scanner) Warnings() []string {
	warnings := s.policy.warnings()
	if s.relayErr != nil {
		return append(warnings, "the copies of the kubelet's state files are stale, so the kubelet is asked instead: "+s.relayErr.Error())
	}
	for _, problem := range s.last.State.Problems {
		warnings = append(warnings, "a state file of the kubelet cannot be read, so its last readable content is used, if any: "+problem)
	}
	return warnings
}

// Policy reads only the kubelet's policies. With an error, it still returns those that the exporter's own settings give.
func (s *Scanner) Policy(ctx context.Context, nodes []kube.Node) (node.Policy, error) {
	s.policy.refresh(ctx, s.last.KubeletStarted, nodes)
	return s.policy.policy(), s.policy.problem()
}
