// Package startup tells whether a kubelet would start with some configuration. It is pure: no clock, logger or client.
//
// A starting kubelet loads its files, validates their values, sets up its topology, CPU and memory managers, and then
// compares the managers' state files with the machine. It exits if any step fails. Check takes the same steps for
// kubelets 1.30 to 1.37, and is the place to start reading. Running and Next build the two configurations that it takes.
package startup

import (
	"fmt"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Result is what stands between a configuration and a running kubelet. Without obstacles and with nothing
// unjudged, the kubelet is sure to start.
type Result struct {
	// Obstacles has a reason for each check that the kubelet would fail.
	Obstacles []string
	// Unjudged names what may keep it from starting, or change what it admits, and cannot be judged from here.
	Unjudged []string
	// ReservedCPUs has the CPUs that the static policy would reserve. It is empty under any other policy.
	ReservedCPUs []int
}

func (r *Result) refuse(format string, args ...any) {
	r.Obstacles = append(r.Obstacles, fmt.Sprintf(format, args...))
}

func (r *Result) cannotJudge(format string, args ...any) {
	r.Unjudged = append(r.Unjudged, fmt.Sprintf(format, args...))
}

// check is one look at a configuration on a node.
type check struct {
	Result
	report  *node.Report
	machine node.Machine
	version node.KubeletVersion
	// running is the configuration of the kubelet that runs now, and next the one that is checked.
	running, next Config
}

func newCheck(report *node.Report, running, next Config) *check {
	reading := report.Reading
	return &check{report: report, machine: reading.Machine, version: reading.KubeletVersion, running: running, next: next}
}

// Check judges a start with the configuration next, on a node whose kubelet now runs with running.
func Check(report *node.Report, running, next Config) Result {
	c := newCheck(report, running, next)
	c.checkConfig()

	// The running kubelet proves that its configuration starts. If these rules object to that one as well, they are
	// older than the kubelet, or a flag that the exporter cannot see settles the matter.
	if running.Policy.Topology != "" {
		proven := newCheck(report, running, running)
		proven.checkConfig()
		c.Obstacles = without(c.Obstacles, proven.Obstacles)
		c.Unjudged = without(c.Unjudged, proven.Unjudged)
	}

	// The running kubelet proves nothing about the rest, which can change under it.
	c.checkReservedCPUsAreOnline()
	// The kubelet reaches its state files only with a valid configuration.
	if len(c.Obstacles) == 0 {
		c.checkState()
	}
	c.checkOtherKeys()
	if len(running.problems) > 0 {
		c.cannotJudge("files that the running kubelet can hardly have started with: %s", running.problems[0])
	}
	return c.Result
}

// CheckState returns why the kubelet would not start again even with the configuration that it runs with, as after CPUs
// went offline. It decodes no configuration, so the daemon can afford it for every reading.
func CheckState(report *node.Report) []string {
	running := policyOnly(report.Reading.Policy)
	c := newCheck(report, running, running)
	c.checkState()
	return c.Obstacles
}

func (c *check) checkConfig() {
	c.Obstacles = append(c.Obstacles, c.next.problems...)
	if len(c.next.problems) > 0 && len(c.running.problems) == 0 {
		// What a file that does not load was meant to say is not known, so any other objection would be a guess.
		return
	}
	c.checkPolicyNames()
	c.checkTopologyManager()
	c.checkCPUOptions()
	c.checkReservations()
	c.checkRoutineKeys()
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(all, func(item string) bool { return slices.Contains(unwanted, item) })
}
