// Package vetting decides whether a reading can be published.
//
// The kubelet answers OK while it is starting and while it admits a pod, with parts missing.
// Published under a fingerprint that matches, such numbers make the scheduler place pods on taken CPUs.
package vetting

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/allocation"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/reading"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
)

const (
	// LostAfter is how long a pod that is missing from List holds publication back.
	LostAfter = 15 * time.Second
	// wholeAfter is how long a pod must be listed without resources to be taken as one that gets none.
	wholeAfter = 2 * time.Second
	// offAfter is how long allocatable must lack a manager's resources for it to be taken as off.
	offAfter = 10 * time.Second
	// listFilledAfter is how long a new kubelet was seen to need for its List, and distrustFor is that with a margin.
	listFilledAfter = 2 * time.Second
	distrustFor     = 4 * time.Second
)

// Reason classifies a torn reading.
type Reason string

// The reasons.
const (
	PodMissing      Reason = "pod_missing"
	PodIncomplete   Reason = "pod_incomplete"
	ManagerSilent   Reason = "manager_silent"
	KubeletStarting Reason = "kubelet_starting"
)

// Torn says why a reading must not be published.
type Torn struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
}

func (t *Torn) Error() string { return "the kubelet's reply is incomplete: " + t.Detail }

// Verdict is what a series of readings tells that one does not.
type Verdict struct {
	// Torn is nil if the reading can be published.
	Torn *Torn `json:"torn,omitempty"`
	// CPUOff and MemoryOff tell that a manager pins nothing.
	CPUOff    bool `json:"cpuOff,omitempty"`
	MemoryOff bool `json:"memoryOff,omitempty"`
	// Lost has the last known holdings of live pods that List has lacked for LostAfter, in order of name.
	Lost []allocation.Pod `json:"lost,omitempty"`
	// LagSince is the latest moment at which the kubelet and the API began to disagree, or zero if they agree.
	// The sooner after it, the likelier that reading again finds a change.
	LagSince time.Time `json:"-"`
}

// Judge reviews the readings of one node, in order. It reads no clock: time is the readings'.
type Judge struct {
	rule    fingerprint.Rule
	kubelet time.Time
	// distrustFrom is when the kubelet was last known to be starting.
	distrustFrom time.Time
	// accepted has the live pods of the last good reading. It is nil before the first.
	accepted    map[workload.Name]acceptedPod
	doubts      map[doubt]time.Time
	cpu, memory manager
}

type acceptedPod struct {
	uid  types.UID
	held *allocation.Pod
}

// NewJudge returns a judge that insists on the pods that rule hashes.
func NewJudge(rule fingerprint.Rule) *Judge {
	return &Judge{rule: rule}
}

// Review judges the next reading.
func (j *Judge) Review(r *reading.Reading) Verdict {
	if !r.KubeletStarted.Equal(j.kubelet) {
		// A new kubelet gets its full time for everything.
		j.kubelet, j.distrustFrom, j.doubts = r.KubeletStarted, r.KubeletStarted, nil
		j.cpu.silentSince, j.memory.silentSince = time.Time{}, time.Time{}
	}
	if j.distrustFrom.After(r.At) {
		j.distrustFrom = r.At // the clock was set back
	}
	j.cpu.observe(len(r.Allocatable.CPUs) > 0, r.Policy.CPU == kubeletconfig.CPUNone)
	j.memory.observe(len(r.Allocatable.Memory) > 0, r.Policy.Memory == kubeletconfig.MemoryNone)

	review := review{Judge: j, reading: r, current: map[doubt]time.Time{}, live: make(map[workload.Name]acceptedPod, len(r.Listed))}
	for pod := range r.Pods() {
		if pod.Live() {
			review.checkPod(pod)
		}
	}
	review.checkStartingKubelet()
	review.checkManagers()

	j.doubts = review.current
	if review.verdict.Torn == nil {
		j.accepted = review.live
	}
	return review.verdict
}

// doubt is one disagreement between the kubelet and the API about a pod.
type doubt struct {
	pod    workload.Name
	uid    types.UID
	kind   doubtKind
	urgent bool
}

type doubtKind int

const (
	unlisted doubtKind = iota
	incomplete
	objectless
)

// review is the work on one reading.
type review struct {
	*Judge
	reading *reading.Reading
	verdict Verdict
	current map[doubt]time.Time
	live    map[workload.Name]acceptedPod
}

// age notes a doubt, and returns for how long it has stood.
func (r *review) age(d doubt) time.Duration {
	since, known := r.doubts[d]
	if !known {
		since = r.reading.At
	}
	r.current[d] = since
	r.lagging(since)
	return r.reading.At.Sub(since)
}

func (r *review) lagging(since time.Time) {
	if since.After(r.verdict.LagSince) {
		r.verdict.LagSince = since
	}
}

func (r *review) tear(reason Reason, detail string) {
	if r.verdict.Torn == nil {
		r.verdict.Torn = &Torn{reason, detail}
	}
}

func (r *review) checkPod(pod reading.Pod) {
	if pod.Object == nil {
		r.live[pod.Name] = acceptedPod{held: pod.Listed}
		// Either the kubelet is about to drop a deleted pod, or a mirror pod is about to appear.
		if r.reading.HasObjects && pod.Listed.Holds() {
			r.age(doubt{pod: pod.Name, kind: objectless})
		}
		return
	}
	last, known := r.accepted[pod.Name]
	if !known || last.uid != pod.Object.UID && last.uid != "" {
		last.held = &allocation.Pod{Name: pod.Name}
	}
	if pod.Listed == nil {
		r.checkUnlisted(pod.Object, last.held)
		return
	}
	r.live[pod.Name] = acceptedPod{pod.Object.UID, pod.Listed}
	if lack := r.lack(pod); lack != "" {
		hashed := r.rule.Omits(pod.Object, func(corev1.ResourceName) bool { return true }) == fingerprint.Hashed
		urgent := hashed || last.held.Holds() && !pod.Listed.Holds()
		if r.age(doubt{pod.Name, pod.Object.UID, incomplete, urgent}) < wholeAfter && urgent {
			r.tear(PodIncomplete, fmt.Sprintf("pod %s is listed without %s", pod.Name, lack))
		}
	}
}

func (r *review) checkUnlisted(pod *workload.Pod, lastHeld *allocation.Pod) {
	urgent := pod.Phase != corev1.PodPending || lastHeld.Holds()
	if !urgent && !r.wouldPin(pod) {
		return
	}
	switch age := r.age(doubt{pod.Name, pod.UID, unlisted, urgent}); {
	case !urgent:
	case age < LostAfter:
		r.tear(PodMissing, fmt.Sprintf("pod %s is %s and not listed", pod.Name, pod.Phase))
	default:
		r.verdict.Lost = append(r.verdict.Lost, *lastHeld)
		r.live[pod.Name] = acceptedPod{pod.UID, lastHeld}
	}
}

// checkStartingKubelet covers the pods that no object vouches for.
func (r *review) checkStartingKubelet() {
	age := r.reading.At.Sub(r.distrustFrom)
	if age >= distrustFor {
		return
	}
	suspect := r.accepted == nil && !r.reading.HasObjects && (age < listFilledAfter || len(r.reading.Listed) == 0)
	for name, last := range r.accepted {
		_, stillThere := r.live[name]
		suspect = suspect || !stillThere && last.uid == "" && (!r.reading.HasObjects || last.held.Holds())
	}
	if suspect {
		r.lagging(r.distrustFrom)
		r.tear(KubeletStarting, "the kubelet has just started and may not list every pod yet")
	}
}

func (r *review) checkManagers() {
	listPasses := len(r.verdict.Lost) == 0 && (r.verdict.Torn == nil || r.verdict.Torn.Reason != PodMissing)
	// A lost pod must not freeze the object either, once the other pods are listed.
	listPasses = listPasses || r.verdict.Torn == nil && len(r.reading.Listed) > 0
	for _, m := range []struct {
		*manager
		resource string
	}{{&r.cpu, "CPUs"}, {&r.memory, "memory"}} {
		if !m.undecided(r.reading.At, listPasses) {
			continue
		}
		r.lagging(m.silentSince)
		r.tear(ManagerSilent, "nothing is allocatable of "+m.resource+": the kubelet is starting, or that manager is off")
		if r.accepted != nil {
			r.distrustFrom = r.reading.At
		}
	}
	r.verdict.CPUOff, r.verdict.MemoryOff = r.cpu.off, r.memory.off
}
