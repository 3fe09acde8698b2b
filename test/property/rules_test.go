package property

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
)

// checks counts what was checked, so that histories in which nothing could go wrong do not pass.
type checks struct {
	matchingWrites, promptnessChecks int
	calls                            []time.Time
}

func (w *world) fail(problem string) {
	if !w.t.Failed() {
		w.t.Errorf("%s\nstate files: %t, lists finished pods: %t, faults: %v\n%s", problem, w.hasStateFiles, w.listsFinished, w.active, strings.Join(w.story, "\n"))
	}
}

func (w *world) countCall() {
	w.calls = append(slices.DeleteFunc(w.calls, func(at time.Time) bool { return time.Since(at) >= time.Second }), time.Now())
	if len(w.calls) >= 50 {
		w.fail("50 calls of the kubelet in a second")
	}
}

func (w *world) checkWrite() {
	for _, zone := range w.stored.Zones {
		for _, r := range zone.Resources {
			if r.Available.Sign() < 0 || r.Available.Cmp(r.Allocatable) > 0 || r.Allocatable.Cmp(r.Capacity) > 0 {
				w.fail(fmt.Sprintf("%s has amounts out of order: %v", zone.Name, r))
			}
		}
	}
	if w.matches() {
		w.matchingWrites++
	}
	w.expectNeverWrong()
	w.expectNeverStalled()
}

// checkStored also holds the exporter to the writes that it did not make, wherever it could have.
func (w *world) checkStored() {
	if w.stored == nil {
		return
	}
	// An exporter that starts beside a starting kubelet leaves the old object alone.
	if w.isCalm(watchCut, watchLag, damagedFile, distortedPod) {
		w.expectNeverWrong()
	}
	w.expectNeverStalled()
}

// expectNeverWrong is the first rule: under a matching fingerprint, nothing is offered that the kubelet withholds or is about to.
func (w *world) expectNeverWrong() {
	// When the watch lags unseen, only the state files can tell of a pod, and only once it is admitted.
	isBlind := w.active[watchLag] && !w.active[watchCut]
	if !w.matches() || isBlind && (!w.hasStateFiles || w.active[damagedFile]) {
		return
	}
	w.expectAtMost("under a matching fingerprint", (*pod).holds)
	for _, p := range w.pods {
		if !isBlind && p.inAPI && p.pinsAnything() && !p.isReleased && p.stage != admitted && (p.pinsMemory() || p.stage < hasDevices) {
			w.fail("the fingerprint matches while " + p.String() + " awaits admission")
		}
	}
}

// isSettled tells that the exporter has had the second that it may take to notice.
func (w *world) isSettled(p *pod) bool { return time.Since(p.changedAt) > time.Second }

// expectNeverStalled is the second rule: whatever is in doubt, every other pod's start and end are in the numbers.
func (w *world) expectNeverStalled() {
	if !w.isCalm(distortedPod) {
		return
	}
	w.promptnessChecks++
	w.expectAtMost("a second after the admission", func(p *pod) bool { return p.holds() && p.inAPI && w.isSettled(p) })
	for zone, offered := range w.offered() {
		least := w.available(zone, func(p *pod) bool { return !p.isReleased || p.inAPI && !p.isFinished() || !w.isSettled(p) })
		for resource, amount := range least {
			if offered[resource] < amount {
				w.fail(fmt.Sprintf("zone %d offers %v, though the pods that have not ended leave %v", zone, offered, least))
			}
		}
	}
	mayBeInDoubt := func(p *pod) bool {
		return !w.isSettled(p) || p.inAPI && !p.isFinished() && (!p.hasStartTime || p.isReleased)
	}
	if !slices.ContainsFunc(w.pods, mayBeInDoubt) && !w.matches() {
		w.fail("the fingerprint does not match, though no pod is in doubt")
	}
}

func (w *world) expectAtMost(when string, counts func(*pod) bool) {
	for zone, offered := range w.offered() {
		most := w.available(zone, counts)
		for resource, amount := range offered {
			if amount > most[resource] {
				w.fail(fmt.Sprintf("zone %d offers %v %s, while the kubelet has %v", zone, offered, when, most))
			}
		}
	}
}

func (w *world) expectConvergence() {
	if w.t.Failed() {
		return
	}
	if !w.matches() {
		w.fail("the fingerprint does not match at the end")
	}
	for zone, offered := range w.offered() {
		if want := w.available(zone, (*pod).holds); !maps.Equal(offered, want) {
			w.fail(fmt.Sprintf("zone %d ends with %v, want %v", zone, offered, want))
		}
	}
}

func (w *world) offered() []amounts {
	var zones []amounts
	for _, zone := range w.stored.Zones {
		offered := amounts{}
		for _, r := range zone.Resources {
			offered[r.Name] = r.Available.Value()
		}
		zones = append(zones, offered)
	}
	return zones
}

// matches compares the fingerprint with what a scheduler in Dedicated mode computes from the API's Pods.
func (w *world) matches() bool {
	var hashes []uint64
	for _, p := range w.pods {
		if p.inAPI && p.phase != corev1.PodPending && (p.guaranteed || p.wantDevices > 0) {
			digest := xxhash.NewWithSeed(xxhash.Sum64String(namespace))
			_, _ = digest.WriteString(p.name)
			hashes = append(hashes, digest.Sum64())
		}
	}
	slices.Sort(hashes)
	var joined []byte
	for _, hash := range hashes {
		joined = binary.LittleEndian.AppendUint64(joined, hash)
	}
	return w.stored.Annotations[podfingerprint.Annotation] == fmt.Sprintf("pfp0v001%016x", xxhash.Sum64(joined))
}
