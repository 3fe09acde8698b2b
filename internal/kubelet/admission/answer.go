package admission

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Verdict is what the kubelet would do.
type Verdict string

// The verdicts.
const (
	Admitted Verdict = "admitted"
	Rejected Verdict = "rejected"
	// Uncertain means that the kubelet may admit or reject the pod, or that there were too many possibilities to try.
	Uncertain Verdict = "uncertain"
)

// Answer holds every way in which an admission can end. Usually there is one.
type Answer struct {
	Verdict Verdict
	// Placements has, for each way of being admitted, one entry for each container.
	// It is empty on a machine of so many zones that only the verdict could be worked out.
	Placements [][]Placement
	Rejections []Rejection
	// DependsOn names what decides which of these ways the admission takes.
	DependsOn []string
}

// Admit returns what the node's kubelet would do with the pod now.
func (n *Node) Admit(pod *node.Pod) Answer {
	return newSearch().answer(n, pod)
}

func (s *search) answer(n *Node, pod *node.Pod) Answer {
	var a Answer
	verdict, isComplete := s.follow(n, pod, a.add)
	if !isComplete && s.retry(n) {
		return s.answer(n, pod)
	}
	if !isComplete {
		return Answer{Verdict: Uncertain, DependsOn: []string{tooManyWays}}
	}
	a.Verdict = verdict
	if len(a.Placements)+len(a.Rejections) > 1 {
		a.DependsOn = s.dependsOn
	}
	if verdict == Uncertain {
		a.DependsOn = append(a.DependsOn, s.unknowns...)
	}
	if s.skipsZones {
		a.Placements = nil
	}
	return a
}

func (a *Answer) add(tried *attempt, rejection *Rejection) {
	if rejection == nil {
		if !slices.ContainsFunc(a.Placements, func(known []Placement) bool { return reflect.DeepEqual(known, tried.placements) }) {
			a.Placements = append(a.Placements, tried.placements)
		}
	} else if !slices.ContainsFunc(a.Rejections, func(known Rejection) bool { return known.Reason == rejection.Reason }) {
		rejection.Short = rejection.shortages()
		a.Rejections = append(a.Rejections, *rejection)
	}
}

// Placement is what one container gets for itself.
type Placement struct {
	Container string
	// CPUs has the ids of its exclusive CPUs.
	CPUs                  []int
	CPUZones, MemoryZones node.ZoneSet
	Devices               []DevicePlacement
}

// DevicePlacement is what a container gets of one device plugin.
type DevicePlacement struct {
	Resource corev1.ResourceName
	Count    int64
	// Zones is where the devices are. With ByChance they are on only some of these zones, and the kubelet or the plugin
	// is free to choose which.
	Zones    node.ZoneSet
	ByChance bool
}

// Reason is the status.reason of a pod that the kubelet rejected. required.go adds two reasons of our own.
type Reason string

// The reasons of the resource managers. OutOf gives the others.
const (
	TopologyAffinityError    Reason = "TopologyAffinityError"
	SMTAlignmentError        Reason = "SMTAlignmentError"
	UnexpectedAdmissionError Reason = "UnexpectedAdmissionError"
)

// OutOf is the reason for a request that the Node's allocatable has no room for, such as OutOfcpu.
func OutOf(name corev1.ResourceName) Reason { return "OutOf" + Reason(name) }

// Rejection is why the kubelet rejects a pod.
type Rejection struct {
	Reason Reason
	// Container is empty if the pod is judged as a whole.
	Container string
	Detail    string
	// Wanted is what could not be placed. Rooms has how much of that each zone had free at that step of the admission.
	Wanted []node.Request
	Rooms  []Room
	// Short names what ran out: the resources that no zone has enough of or, if there are none, those that some zone
	// lacks.
	Short []corev1.ResourceName
}

func (r *Rejection) shortages() []corev1.ResourceName {
	var everywhere, somewhere []corev1.ResourceName
	for _, wanted := range r.Wanted {
		lacks := func(room Room) bool { return node.AmountOf(room.Free, wanted.Name) < wanted.Count }
		if !slices.ContainsFunc(r.Rooms, func(room Room) bool { return !lacks(room) }) {
			everywhere = append(everywhere, wanted.Name)
		} else if slices.ContainsFunc(r.Rooms, lacks) {
			somewhere = append(somewhere, wanted.Name)
		}
	}
	if len(everywhere) > 0 {
		return everywhere
	}
	return somewhere
}

// Room is what is free on one zone, or for node.NoZone on the node as a whole.
type Room struct {
	Zone int
	Free []node.Request
	// MemoryGroup is set if the zone gives memory only together with others.
	MemoryGroup node.ZoneSet
}
