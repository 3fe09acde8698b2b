package admission

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// These limits keep an answer quick on any machine. A node of 8 zones never reaches maxSteps.
const (
	// maxSteps bounds the sets of zones that one question looks at. The kubelet itself looks at all 2^n of them.
	maxSteps = 1 << 20
	// stepsPerContainer is what placing one container costs, measured in such sets.
	stepsPerContainer = 32
	// maxWays bounds the courses that one admission is followed along.
	maxWays = 256
)

const tooManyWays = "more combinations of zones or devices than can be tried"

// search follows an admission along every course that it can take.
type search struct {
	steps int
	// isBare tells that only the verdict is wanted, so that CPU ids and explanations need not be worked out.
	isBare bool
	// skipsZones tells that the topology manager's choice is not followed, for want of steps.
	skipsZones bool
	// course is the current one. admitted counts those that have admitted the pod.
	course   *attempt
	admitted int
	// forks has the choice made at each fork of the current course. next indexes the fork that comes next.
	forks []fork
	next  int
	// dependsOn names what decides at the forks. unknowns names what could change the outcome, and cannot be followed.
	dependsOn, unknowns []string
}

type fork struct{ chosen, options int64 }

func newSearch() *search { return &search{steps: maxSteps} }

func newBareSearch() *search { return &search{steps: maxSteps, isBare: true} }

// follow shows the end of each course to visit, with a nil rejection if the pod is admitted.
// If the search is cut short, what visit has seen is of no use.
func (s *search) follow(n *Node, pod *node.Pod, visit func(*attempt, *Rejection)) (verdict Verdict, isComplete bool) {
	verdict, isComplete = s.explore(n, pod, func(course *attempt) bool {
		rejection := course.admit()
		visit(course, rejection)
		return rejection == nil
	})
	// Nothing that is unknown about the managers makes room in the Node's allocatable.
	if isComplete && verdict == Uncertain && s.admitted == 0 && !n.HasAllocatableFor(pod) {
		return Rejected, true
	}
	return verdict, isComplete
}

// explore runs every course, and sums up how they end.
func (s *search) explore(n *Node, pod *node.Pod, admits func(*attempt) bool) (verdict Verdict, isComplete bool) {
	s.forks = nil
	s.dependsOn = nil
	s.unknowns = nil
	s.admitted = 0
	courses := 0
	for ; !isComplete && courses < maxWays && s.spend(stepsPerContainer*len(pod.Containers)); courses++ {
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
	case s.admitted == courses:
		return Admitted, true
	}
	return Uncertain, true
}

// retry prepares a search that was cut short for a second try, and tells whether one can help.
// Best-effort admits a pod whatever zones it picks, so its verdict seldom depends on them.
func (s *search) retry(n *Node) bool {
	if s.skipsZones || n.Policy.Topology != node.BestEffort {
		return false
	}
	s.skipsZones = true
	s.steps = maxSteps
	return true
}

// admits tells whether the pod is sure to be admitted. All questions to one search share its steps.
func (s *search) admits(n *Node, pod *node.Pod) bool {
	verdict, _ := s.follow(n, pod, func(*attempt, *Rejection) {})
	return verdict == Admitted
}

// choose returns a number below options. Later courses get each of the others.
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

// cannotFollow makes the verdict uncertain.
func (s *search) cannotFollow(unknown string) { s.unknowns = withOnce(s.unknowns, unknown) }

func withOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// advance moves to the next course, and returns false after the last.
func (s *search) advance() bool {
	for ; len(s.forks) > 0; s.forks = s.forks[:len(s.forks)-1] {
		if last := &s.forks[len(s.forks)-1]; last.chosen+1 < last.options {
			last.chosen++
			return true
		}
	}
	return false
}

// spend tells whether the search may go on.
func (s *search) spend(steps int) bool {
	s.steps -= steps
	return !s.isExhausted()
}

func (s *search) isExhausted() bool { return s.steps < 0 }
