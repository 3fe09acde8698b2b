// Package vetting decides whether a reading can be published.
//
// The kubelet answers OK while it is starting and while it admits a pod, with parts missing.
// Published under a fingerprint that matches, such numbers make the scheduler place pods on taken CPUs.
package vetting

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	// LostAfter is how long a pod that is missing from List holds publication back.
	LostAfter = 15 * time.Second
	// wholeAfter is how long a pod must be listed without resources to be taken as one that gets none.
	wholeAfter = 2 * time.Second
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
	Lost []node.PodResources `json:"lost,omitempty"`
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
	accepted    map[node.PodName]acceptedPod
	doubts      map[doubt]time.Time
	cpu, memory manager
}

type acceptedPod struct {
	uid  types.UID
	held *node.PodResources
}

// NewJudge returns a judge that insists on the pods that rule hashes.
func NewJudge(rule fingerprint.Rule) *Judge {
	return &Judge{rule: rule}
}

// Review judges the next reading.
func (j *Judge) Review(r *node.Reading) Verdict {
	if !r.KubeletStarted.Equal(j.kubelet) {
		// A new kubelet gets its full time for everything.
		j.kubelet, j.distrustFrom, j.doubts = r.KubeletStarted, r.KubeletStarted, nil
		j.cpu.silentSince, j.memory.silentSince = time.Time{}, time.Time{}
	}
	if j.distrustFrom.After(r.At) {
		j.distrustFrom = r.At // the clock was set back
	}
	j.cpu.observe(len(r.Allocatable.CPUs) > 0, r.Policy.CPU == node.CPUStatic, r.Policy.CPU == node.CPUNone)
	j.memory.observe(len(r.Allocatable.Memory) > 0, r.Policy.Memory == node.MemoryStatic, r.Policy.Memory == node.MemoryNone)

	review := review{Judge: j, reading: r, current: map[doubt]time.Time{}, live: make(map[node.PodName]acceptedPod, len(r.Listed))}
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
