package admission

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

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

// Admit returns what the node's kubelet would do with the pod now.
func (n *Node) Admit(pod *node.Pod) Answer {
	return newSearch().answer(n, pod)
}

// search follows an admission along every course that it can take.
type search struct {
	steps int
	// forks has the choice made at each fork of the current course. next indexes the fork that comes next.
	forks     []fork
	next      int
	dependsOn []string
}

type fork struct{ chosen, options int64 }

func newSearch() *search { return &search{steps: maxSteps} }

func (s *search) answer(n *Node, pod *node.Pod) Answer {
	var a Answer
	s.forks = nil
	s.dependsOn = nil
	isComplete := false
	for way := 0; way < maxWays && !isComplete && s.spend(stepsPerContainer*len(pod.Containers)); way++ {
		s.next = 0
		course := attempt{search: s, supply: n.supply(), pod: pod, chanceZones: map[corev1.ResourceName]node.ZoneSet{}}
		a.add(course.admit())
		isComplete = !s.advance() && !s.isExhausted()
	}
	switch {
	case !isComplete:
		return Answer{Verdict: Uncertain, DependsOn: []string{tooManyWays}}
	case len(a.Rejections) == 0:
		a.Verdict = Admitted
	case len(a.Placements) == 0:
		a.Verdict = Rejected
	default:
		a.Verdict = Uncertain
	}
	if len(a.Placements)+len(a.Rejections) > 1 {
		a.DependsOn = s.dependsOn
	}
	return a
}

func (a *Answer) add(placements []Placement, rejection *Rejection) {
	if rejection == nil {
		if !slices.ContainsFunc(a.Placements, func(known []Placement) bool { return reflect.DeepEqual(known, placements) }) {
			a.Placements = append(a.Placements, placements)
		}
	} else if !slices.ContainsFunc(a.Rejections, func(known Rejection) bool { return known.Reason == rejection.Reason }) {
		a.Rejections = append(a.Rejections, *rejection)
	}
}

// choose returns a number below options. Later courses get each of the others.
func (s *search) choose(options int64, dependsOn string) int64 {
	if options <= 1 {
		return 0
	}
	if !slices.Contains(s.dependsOn, dependsOn) {
		s.dependsOn = append(s.dependsOn, dependsOn)
	}
	if s.next == len(s.forks) {
		s.forks = append(s.forks, fork{options: options})
	}
	s.next++
	return s.forks[s.next-1].chosen
}

func oneOf[T any](s *search, dependsOn string, options ...T) T {
	return options[s.choose(int64(len(options)), dependsOn)]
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
