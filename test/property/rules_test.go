package property

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// checks counts what was checked, so that histories in which nothing could go wrong do not pass.
type checks struct {
	matchingWrites, promptnessChecks, kaiChecks int
	calls                                       []time.Time
}

func (w *world) fail(problem string) {
	if w.t.Failed() {
		return
	}
	for _, p := range w.pods {
		if p.holds() {
			w.tell(fmt.Sprint("HOLDS ", p, " ", p.held))
		}
	}
	for _, pod := range cmp.Or(w.report, new(node.Report)).Pods {
		if len(pod.Holdings) > 0 {
			w.tell(fmt.Sprint("CHARGED ", pod.Name, " ", pod.Doubt, " ", pod.Holdings))
		}
	}
	w.t.Errorf("%s\nstate files: %t, relay: %t, lists finished pods: %t, faults: %v\n%s",
		problem, w.hasStateFiles, w.hasRelay, w.listsFinished, w.active, strings.Join(w.story, "\n"))
}

func (w *world) countCall() {
	w.calls = append(slices.DeleteFunc(w.calls, func(at time.Time) bool { return time.Since(at) >= time.Second }), time.Now())
	if len(w.calls) >= 50 {
		w.fail("50 calls of the kubelet in a second")
	}
}

func (w *world) checkWrite() {
	for _, zone := range w.stored[nrt.SchedulerPlugins].Zones {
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
	if len(w.stored) == 0 {
		return
	}
	// An exporter that starts beside a starting kubelet leaves the old object alone.
	if w.isCalm(append(fileFaults, watchCut, watchLag, distortedPod)...) {
		w.expectNeverWrong()
	}
	w.expectNeverStalled()
	w.expectNothingRestoredOnOffer()
	w.expectNoMatchBeforeReadmission()
	w.expectKAISum()
}

// isSettled tells that the exporter has had the second that it may take to notice.
func (w *world) isSettled(p *pod) bool { return time.Since(p.changedAt) > time.Second }

// couldBeSeen is false for a pod that only a List can show, until the exporter has had reason and time to make one.
func (w *world) couldBeSeen(p *pod) bool {
	return !p.isStatic || p.inAPI || !w.filesAreFaulty() || time.Since(p.admittedAt) > stuckAfter+beatGap+time.Second
}

// expectNeverWrong is the first rule: under a matching fingerprint, nothing is offered that the kubelet withholds or is about to.
func (w *world) expectNeverWrong() {
	// When the watch lags unseen, only the state files can tell of a pod, and only once it is admitted.
	isBlind := w.active[watchLag] && !w.active[watchCut]
	if !w.matches() || isBlind && (!w.hasStateFiles || w.filesAreFaulty()) {
		return
	}
	w.expectAtMost(w.offered(), "under a matching fingerprint", heldIf(func(p *pod) bool { return p.holds() && w.couldBeSeen(p) }))
	for _, p := range w.pods {
		awaitsSomething := p.pinsMemory() && p.stage < simkubelet.MemoryListedEarly || p.wantsDevices() && p.stage < simkubelet.DevicesListed
		if !isBlind && p.inAPI && !p.isReleased && awaitsSomething {
			w.fail("the fingerprint matches while " + p.String() + " awaits admission")
		}
	}
}

// expectNeverStalled is the second rule: whatever is in doubt, every other pod's start and end are in the numbers.
func (w *world) expectNeverStalled() {
	if !w.isCalm(distortedPod) {
		return
	}
	w.promptnessChecks++
	offered := w.offered()
	w.expectAtMost(offered, "a second after the admission", heldIf(func(p *pod) bool {
		return p.holds() && (p.inAPI || p.isStatic) && w.isSettled(p)
	}))
	least := w.left(func(p *pod) simkubelet.Amounts {
		switch {
		case !w.isSettled(p):
			return p.heldAtFirst
		case !p.isReleased || p.inAPI && !p.isFinished():
			return p.held
		}
		return nil
	})
	if exceeds(least, offered) {
		w.fail(fmt.Sprintf("the zones offer %v, though the pods that have not ended leave %v", offered, least))
	}
	mayBeInDoubt := func(p *pod) bool {
		return !w.isSettled(p) || p.inAPI && !p.isFinished() && (p.Status.StartTime == nil || p.isReleased)
	}
	if !slices.ContainsFunc(w.pods, mayBeInDoubt) && !w.matches() {
		w.fail("the fingerprint does not match, though no pod is in doubt")
	}
}

// expectNothingRestoredOnOffer covers the pods that are bound while the kubelet is down. It admits them before it frees
// what its state files have of dead pods.
func (w *world) expectNothingRestoredOnOffer() {
	// An exporter that starts meanwhile leaves the old object alone.
	hasNoticed := time.Since(w.downAt) > time.Second && w.ranSince.Before(w.downAt)
	if w.warmth <= simkubelet.RepliesEmpty && hasNoticed && w.hasStateFiles && w.isCalm(append(fileFaults, kubeletRestart)...) && w.matches() {
		w.expectAtMost(w.offered(), "while the kubelet is down", func(p *pod) simkubelet.Amounts { return w.sim.Held(p.Pod) })
	}
}

// expectNoMatchBeforeReadmission covers a kubelet without its state files, which may give each pod other CPUs than before.
func (w *world) expectNoMatchBeforeReadmission() {
	isWaiting := func(p *pod) bool { return p.holds() && p.pinsMemory() && p.inAPI }
	isUnderWay := w.active[deletedFiles] && w.warmth < readmitted && slices.ContainsFunc(w.pods, isWaiting)
	if isUnderWay && time.Since(w.downAt) > time.Second && w.isCalm(deletedFiles, kubeletRestart) && w.matches() {
		w.fail("the fingerprint matches while the kubelet has yet to admit its pods again")
	}
}

// expectNoMoreMemoryThanHeld catches an annotation that counts both an init container's memory and the app's, which reuses it.
func (w *world) expectNoMoreMemoryThanHeld(p *pod, placement string) {
	for zone, amounts := range w.readPlacement(placement) {
		if annotated, held := amounts[corev1.ResourceMemory], p.heldAtFirst[zone][corev1.ResourceMemory]; annotated > held && w.isCalm() {
			w.fail(fmt.Sprintf("%s is annotated with %d bytes on zone %d, and has held %d at most", p, annotated, zone, held))
		}
	}
}

func (w *world) readPlacement(annotation string) simkubelet.Amounts {
	var zones []struct {
		Zone   string
		Amount corev1.ResourceList
	}
	testfiles.Must(w.t, json.Unmarshal([]byte(cmp.Or(annotation, "[]")), &zones))
	amounts := simkubelet.Amounts{}
	for _, zone := range zones {
		id := int(zone.Zone[len("node-")] - '0')
		amounts[id] = map[corev1.ResourceName]int64{}
		for name, amount := range zone.Amount {
			amounts[id][name] = amount.Value()
		}
	}
	return amounts
}

// expectKAISum takes the pods' annotations from allocatable, as KAI does. What List shows of a pod is always known.
func (w *world) expectKAISum() {
	if !w.isCalm(append(fileFaults, distortedPod)...) {
		return
	}
	w.kaiChecks++
	offered := amountsOf(w, nrt.KAI, true)
	for _, p := range w.pods {
		if !p.inAPI || p.isFinished() {
			continue
		}
		for zone, amounts := range w.readPlacement(p.Annotations[node.PlacementAnnotation]) {
			for name, amount := range amounts {
				offered[zone][name] -= amount
			}
		}
	}
	w.expectAtMost(offered, "to KAI", func(p *pod) simkubelet.Amounts {
		switch {
		case !p.holds() || !w.isSettled(p) || !w.couldBeSeen(p) || p.inAPI && p.Status.StartTime == nil:
			return nil
		case w.isCalm(distortedPod):
			return p.held
		}
		return p.heldByApp()
	})
}

func (p *pod) heldByApp() simkubelet.Amounts {
	held := simkubelet.Amounts{}
	for zone, amounts := range p.held {
		held[zone] = map[corev1.ResourceName]int64{}
		for name, request := range p.app {
			quantity := resource.MustParse(request)
			held[zone][name] = min(amounts[name], quantity.MilliValue()/1000)
		}
	}
	return held
}

func heldIf(counts func(*pod) bool) func(*pod) simkubelet.Amounts {
	return func(p *pod) simkubelet.Amounts {
		if counts(p) {
			return p.held
		}
		return nil
	}
}

// left returns what the zones have beside some holdings.
func (w *world) left(held func(*pod) simkubelet.Amounts) simkubelet.Amounts {
	left := simkubelet.Amounts{}
	for zone, amounts := range w.idle {
		left[zone] = maps.Clone(amounts)
	}
	for _, p := range w.pods {
		for zone, amounts := range held(p) {
			for name, amount := range amounts {
				left[zone][name] = max(0, left[zone][name]-amount)
			}
		}
	}
	return left
}

func exceeds(some, bound simkubelet.Amounts) bool {
	for zone, amounts := range some {
		for name, amount := range amounts {
			if amount > bound[zone][name] {
				return true
			}
		}
	}
	return false
}

func (w *world) expectAtMost(offered simkubelet.Amounts, when string, held func(*pod) simkubelet.Amounts) {
	if most := w.left(held); exceeds(offered, most) {
		w.fail(fmt.Sprintf("the zones offer %v %s, while the kubelet has %v", offered, when, most))
	}
}

func (w *world) expectConvergence() {
	if !w.matches() {
		w.fail("the fingerprint does not match at the end")
	}
	if offered, want := w.offered(), w.sim.Available(); exceeds(offered, want) || exceeds(want, offered) {
		w.fail(fmt.Sprintf("the zones end with %v, want %v", offered, want))
	}
}

func (w *world) offered() simkubelet.Amounts { return amountsOf(w, nrt.SchedulerPlugins, false) }

func amountsOf(w *world, scheduler nrt.Scheduler, allocatable bool) simkubelet.Amounts {
	amounts := simkubelet.Amounts{}
	for id, zone := range w.stored[scheduler].Zones {
		amounts[id] = map[corev1.ResourceName]int64{}
		for _, r := range zone.Resources {
			amounts[id][corev1.ResourceName(r.Name)] = r.Available.Value()
			if allocatable {
				amounts[id][corev1.ResourceName(r.Name)] = r.Allocatable.Value()
			}
		}
	}
	return amounts
}

// matches compares the fingerprint with what a scheduler in Dedicated mode computes from the API's Pods.
func (w *world) matches() bool {
	var hashes []uint64
	for _, p := range w.pods {
		if p.inAPI && p.Status.Phase != corev1.PodPending && (p.guaranteed || p.wantsDevices()) {
			digest := xxhash.NewWithSeed(xxhash.Sum64String(namespace))
			_, _ = digest.WriteString(p.Name)
			hashes = append(hashes, digest.Sum64())
		}
	}
	slices.Sort(hashes)
	var joined []byte
	for _, hash := range hashes {
		joined = binary.LittleEndian.AppendUint64(joined, hash)
	}
	return w.stored[nrt.SchedulerPlugins].Annotations[podfingerprint.Annotation] == fmt.Sprintf("pfp0v001%016x", xxhash.Sum64(joined))
}
