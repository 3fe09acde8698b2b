package admission

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// These limits keep an answer quick on any machine. A node of 8 zones never reaches maxSteps.
const (
	// maxSteps bounds the sets of zones that one question looks at. The kubelet itself looks at all 2^n of them.
	maxSteps = 1 << 20
	// stepsPerContainer is the work of placing one container, counted in sets of zones.
	stepsPerContainer = 32
	// maxAttempts bounds the attempts at one admission.
	maxAttempts = 256
)

const tooManyWays = "more combinations of zones or devices than can be tried"

// search tries every way in which an admission can go.
//
// Wherever something is unknown or left to chance, the model calls choose, which is a fork. The search runs the
// admission again and again from its start, with the next combination of choices each time, until it has tried them all.
type search struct {
	steps int
	// isVerdictOnly tells that CPU ids and explanations need not be worked out.
	isVerdictOnly bool
	// triesAllZones tells that every set of zones which the policy accepts is followed, and not only the kubelet's pick.
	triesAllZones bool
	// skipsZones tells that the topology manager's choice of zones is left out, since the machine has too many to try.
	skipsZones bool
	// admitted counts the attempts that have admitted the pod.
	admitted int
	// forks has the choice made at each fork of the current attempt. next is the index of the fork that comes next.
	forks []fork
	next  int
	// dependsOn names what decides at the forks. unknowns names what could change the outcome, and is not modelled.
	dependsOn, unknowns []string
}

type fork struct{ chosen, options int64 }

func newSearch() *search { return &search{steps: maxSteps} }

func newVerdictSearch() *search { return &search{steps: maxSteps, isVerdictOnly: true} }

// follow calls visit at the end of each attempt, with a nil rejection if the pod is admitted. If the search runs out of
// steps, isComplete is false and the caller must discard what visit has seen.
func (s *search) follow(n *Node, pod *node.Pod, visit func(*attempt, *Rejection)) (verdict Verdict, isComplete bool) {
	verdict, isComplete = s.explore(n, pod, func(tried *attempt) bool {
		rejection := tried.admit()
		visit(tried, rejection)
		return rejection == nil
	})
	// A pod that exceeds the Node's allocatable is rejected, whatever is unknown about the managers.
	if isComplete && verdict == Uncertain && s.admitted == 0 && !n.HasAllocatableFor(pod) {
		return Rejected, true
	}
	return verdict, isComplete
}

// explore makes every attempt, and sums up how they end.
func (s *search) explore(n *Node, pod *node.Pod, admits func(*attempt) bool) (verdict Verdict, isComplete bool) {
	s.forks = nil
	s.dependsOn = nil
	s.unknowns = nil
	s.admitted = 0
	attempts := 0
	for ; !isComplete && attempts < maxAttempts && s.spend(stepsPerContainer*len(pod.Containers)); attempts++ {
		if admits(s.begin(n, pod)) {
			s.admitted++
		}
		isComplete = !s.advance() && !s.isExhausted()
	}
	switch {
	case !isComplete || len(s.unknowns) > 0:
		return Uncertain, isComplete
	case s.admitted == 0:
		return Rejected, true
	case s.admitted == attempts:
		return Admitted, true
	}
	return Uncertain, true
}

// retry prepares a search that ran out of steps for a second run without the choice of zones, and tells whether that can
// help. It can under best-effort, which admits a pod whatever zones it picks.
func (s *search) retry(n *Node) bool {
	if s.skipsZones || n.Policy.Topology != node.BestEffort {
		return false
	}
	s.skipsZones = true
	s.steps = maxSteps
	return true
}

// choose returns a number below options. Later attempts get each of the other numbers.
func (s *search) choose(options int64, dependsOn string) int64 {
	if options <= 1 {
		return 0
	}
	s.dependsOn = withOnce(s.dependsOn, dependsOn)
	if s.next == len(s.forks) {
		s.forks = append(s.forks, fork{options: options})
	}
	s.next++
	return s.forks[s.next-1].chosen
}

func oneOf[T any](s *search, dependsOn string, options ...T) T {
	return options[s.choose(int64(len(options)), dependsOn)]
}

// cannotFollow makes the verdict uncertain, unless the pod is refused already for want of the alignment that it requires.
func (a *attempt) cannotFollow(unknown string) {
	if a.misalignment == nil {
		a.unknowns = withOnce(a.unknowns, unknown)
	}
}

func withOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// advance moves to the next combination of choices, and returns false after the last.
func (s *search) advance() bool {
	for ; len(s.forks) > 0; s.forks = s.forks[:len(s.forks)-1] {
		if last := &s.forks[len(s.forks)-1]; last.chosen+1 < last.options {
			last.chosen++
			return true
		}
	}
	return false
}

// spend uses up some steps, and tells whether the search may go on.
func (s *search) spend(steps int) bool {
	s.steps -= steps
	return !s.isExhausted()
}

func (s *search) isExhausted() bool { return s.steps < 0 }
