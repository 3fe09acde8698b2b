package vetting

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// doubt is one disagreement between the kubelet and the API about a pod.
type doubt struct {
	pod    node.PodName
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
	reading *node.Reading
	verdict Verdict
	current map[doubt]time.Time
	live    map[node.PodName]acceptedPod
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

func (r *review) checkPod(pod node.Pair) {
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
		last.held = &node.PodResources{Name: pod.Name}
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

func (r *review) checkUnlisted(pod *node.Pod, lastHeld *node.PodResources) {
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
