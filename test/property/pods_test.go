package property

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const podNames = 12

// pod is the truth about one pod.
type pod struct {
	*corev1.Pod
	// A static pod is in the API as a mirror, which comes late or never.
	isStatic, inAPI, guaranteed bool
	// app is what its app container asks for.
	app simkubelet.Limits

	// stage is how far its admission has come, and admittedAt when that ended.
	stage      simkubelet.Stage
	admittedAt time.Time
	// held is what the kubelet has set aside for it, and heldAtFirst includes what an init container gave back.
	held, heldAtFirst simkubelet.Amounts
	// isReleased tells that its resources are free again, or that it was refused. end is the rest of its way out.
	isReleased bool
	end        *simkubelet.Sequence

	// changedAt is the last time that the kubelet or the API server changed anything of the pod.
	changedAt time.Time
}

func (p *pod) String() string { return p.Name + "#" + string(p.UID) }

func (p *pod) isFinished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// A pod with pod-level resources is Guaranteed and gets no CPU or memory of its own.
func (p *pod) pinsMemory() bool { return p.guaranteed && p.Spec.Resources == nil }

func (p *pod) wantsDevices() bool { return p.app[deviceName] != "" }

// holds tells whether the kubelet withholds all of the pod's resources.
func (p *pod) holds() bool { return p.stage == simkubelet.Admitted && !p.isReleased }

func (w *world) change(p *pod, what string, apply func()) {
	w.tell(p.String() + " " + what)
	p.changedAt = time.Now()
	apply()
}

func (w *world) changeInAPI(p *pod, what string, apply func()) {
	w.change(p, what, apply)
	w.deliverPods()
}

func (w *world) newPod(name string) *pod {
	p := &pod{guaranteed: !w.oneIn(4), app: simkubelet.Limits{"cpu": []string{"500m", "1", "2"}[w.random.IntN(3)]}}
	if p.guaranteed {
		p.app["memory"] = strconv.Itoa(1+w.random.IntN(3)) + "Gi"
	}
	if w.random.IntN(5) >= 3 {
		p.app[deviceName] = "1"
	}
	p.Pod = simkubelet.NewPod(name, simkubelet.NewContainer("app", p.app))
	p.UID = types.UID(fmt.Sprint("uid-", len(w.pods)))
	p.Status.Phase = corev1.PodPending
	switch {
	case p.guaranteed && w.oneIn(6):
		p.Spec.Resources = &simkubelet.GuaranteedPod(name, "2", "3Gi").Spec.Containers[0].Resources
	// Nothing but the state files shows what an init container holds. It is larger in one resource, or in two.
	case p.guaranteed && w.hasStateFiles && w.oneIn(2):
		larger := []simkubelet.Limits{{"cpu": "3"}, {"memory": "5Gi"}, {deviceName: "2"}, {"cpu": "3", "memory": "5Gi"}}[w.random.IntN(4)]
		limits := simkubelet.Limits{"cpu": "100m", "memory": p.app["memory"]}
		maps.Copy(limits, larger)
		p.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("init", limits)}
		w.tell(fmt.Sprint(p, " has an init container with ", limits))
	}
	w.pods = append(w.pods, p)
	return p
}

// bindPod takes its name from a small set, so that names are used again.
func (w *world) bindPod() {
	name := fmt.Sprintf("pod-%02d", w.random.IntN(podNames))
	if i := slices.IndexFunc(w.pods, func(old *pod) bool { return old.inAPI && old.Name == name }); i >= 0 && !w.deletePod(w.pods[i]) {
		return
	}
	p := w.newPod(name)
	w.changeInAPI(p, fmt.Sprint("is bound, wanting ", p.app), func() { p.inAPI = true })
	w.after(w.usually(2*time.Second), func() { w.admit(p) })
}

// addStaticPod does nothing without the state files, since only the poll would then find it.
func (w *world) addStaticPod() {
	if w.hasStateFiles {
		p := w.newPod(fmt.Sprint("static-", len(w.pods)))
		p.isStatic = true
		w.change(p, fmt.Sprint("is static, wanting ", p.app), func() { w.admit(p) })
	}
}

// deletePod deletes a pod, by force unless it has finished. It tells whether it did.
func (w *world) deletePod(p *pod) bool {
	if p == w.admitting || p == w.distorted || !p.isFinished() && !w.oneIn(3) {
		return false
	}
	w.changeInAPI(p, "is deleted", func() { p.inAPI = false })
	if p.isReleased {
		w.remove(p)
	} else {
		w.after(w.upTo(3*time.Second), func() { w.release(p) })
	}
	return true
}

func (w *world) admit(p *pod) {
	if !p.inAPI && !p.isStatic {
		return
	}
	if w.admitting != nil || w.warmth != ready {
		w.after(time.Second/2+w.upTo(time.Second), func() { w.admit(p) })
		return
	}
	// The kubelet hears of a deletion before it hears of the successor.
	for _, old := range w.pods {
		if old != p && old.Name == p.Name {
			w.release(old)
		}
	}
	var admission *simkubelet.Sequence
	if !w.oneIn(12) {
		admission, _ = w.sim.BeginAdmission(p.Pod)
	}
	if admission == nil {
		w.change(p, "is refused", func() { p.isReleased = true })
		w.setPhaseLater(p, corev1.PodFailed, func() {})
		return
	}
	p.held = w.sim.Held(p.Pod)
	p.heldAtFirst = p.held
	w.admitting = p
	stages := []simkubelet.Stage{simkubelet.Listed, simkubelet.CPUsTaken, simkubelet.CPUsListed}
	// Without its Pod object, a static pod may be charged twice until the next List. That is safe, and it has no annotation.
	if len(p.Spec.InitContainers) > 0 && !p.isStatic {
		stages = append(stages, simkubelet.MemoryListedEarly)
	}
	w.continueAdmission(p, admission, append(stages, simkubelet.Admitted))
}

func (w *world) continueAdmission(p *pod, admission *simkubelet.Sequence, stages []simkubelet.Stage) {
	p.stage = stages[0]
	w.change(p, fmt.Sprint("reaches admission stage ", p.stage), func() { w.advance(admission, p.stage) })
	// The exporter may ask at any moment, and the one at which List is ahead of the state file is too short to hit by chance.
	if p.stage == simkubelet.MemoryListedEarly {
		w.fire(notification.Touch)
	}
	if len(stages) > 1 {
		w.after(w.upTo(300*time.Millisecond), func() { w.continueAdmission(p, admission, stages[1:]) })
		return
	}
	w.admitting = nil
	p.admittedAt = time.Now()
	w.after(w.usually(time.Second), func() { w.start(p) })
}

func (w *world) start(p *pod) {
	w.changeInAPI(p, "gets its start time", func() {
		p.Status.StartTime = &metav1.Time{Time: time.Now()}
		p.inAPI = p.inAPI || p.isStatic && !w.oneIn(3)
	})
	w.setPhaseLater(p, corev1.PodRunning, func() {
		if p.holds() && w.warmth == ready && w.admitting == nil {
			testfiles.Must(w.t, w.sim.StartApp(p.Pod))
			p.held = w.sim.Held(p.Pod)
			w.copyFiles()
		}
		if !w.oneIn(8) {
			w.after(w.upTo(3*time.Minute)+w.upTo(time.Minute), func() { w.finish(p) })
		}
	})
}

func (w *world) finish(p *pod) {
	if p == w.distorted || w.warmth != ready {
		w.after(10*time.Second, func() { w.finish(p) })
		return
	}
	w.release(p)
	w.setPhaseLater(p, corev1.PodSucceeded, func() {
		if p.isStatic {
			w.deletePod(p)
		}
	})
}

func (w *world) setPhaseLater(p *pod, phase corev1.PodPhase, then func()) {
	w.after(w.usually(3*time.Second), func() {
		w.changeInAPI(p, "becomes "+string(phase), func() { p.Status.Phase = phase })
		then()
	})
}

// release frees a pod's resources. A kubelet that is down or starting frees nothing.
func (w *world) release(p *pod) {
	if p.isReleased {
		return
	}
	if w.warmth < simkubelet.AllPodsListed {
		w.after(time.Second, func() { w.release(p) })
		return
	}
	w.change(p, "is released", func() { p.isReleased = true })
	if p.stage == 0 {
		return
	}
	end, err := w.sim.BeginEnd(p.Pod)
	testfiles.Must(w.t, err)
	w.advance(end, simkubelet.Released)
	p.end = end
	if !w.listsFinished || !p.inAPI {
		w.remove(p)
	}
}

// remove takes a released pod out of List. The CPU manager's file follows within ten seconds, in two writes.
func (w *world) remove(p *pod) {
	end := p.end
	if end == nil {
		return
	}
	p.end = nil
	w.advance(end, simkubelet.Removed)
	var cleanUp func()
	cleanUp = func() {
		if w.warmth != ready {
			w.after(time.Second, cleanUp)
			return
		}
		w.change(p, "leaves the CPU file", func() { w.advance(end, simkubelet.CPUsGivenUp) })
		w.after(w.upTo(20*time.Millisecond), func() { w.advance(end, simkubelet.CPUStateCleaned) })
	}
	w.after(w.upTo(10*time.Second), cleanUp)
}
