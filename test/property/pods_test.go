package property

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const podNames = 12

// pod is the truth about one pod.
type pod struct {
	name, uid string
	// A pod with pod-level resources is Guaranteed and gets no CPU or memory of its own.
	guaranteed, podLevel            bool
	wantCPUs, initCPUs, wantDevices int
	wantMemory                      int64

	// What the API server has.
	inAPI, hasStartTime bool
	phase               corev1.PodPhase

	// What the kubelet has. cpus begins with the app's; the rest are the init container's.
	stage         stage
	zone          int
	cpus, devices []int
	// isReleased tells that its resources are free again, or that it was refused. The state files may still have it.
	isReleased, inCPUFile, inOtherFiles bool
	// isLeaking tells that its CPUs are on their way between an entry and the shared pool.
	isLeaking  bool
	distortion distortion

	// changedAt is the last time that the kubelet or the API server changed anything of the pod.
	changedAt time.Time
}

// stage is how far an admission has come. The kubelet's managers allocate in this order.
type stage int

const (
	unknown stage = iota
	listed
	hasDevices
	hasCPUs
	admitted
)

func (p *pod) String() string { return p.name + "#" + p.uid }

func (p *pod) isFinished() bool { return p.phase == corev1.PodSucceeded || p.phase == corev1.PodFailed }

func (p *pod) pinsMemory() bool { return p.guaranteed && !p.podLevel }

func (p *pod) pinsAnything() bool { return p.pinsMemory() || p.wantDevices > 0 }

// holds tells whether the kubelet withholds all of the pod's resources.
func (p *pod) holds() bool { return p.stage == admitted && !p.isReleased }

func (w *world) change(p *pod, what string, apply func()) {
	apply()
	p.changedAt = time.Now()
	w.tell(p.String() + " " + what)
}

func (w *world) changeInAPI(p *pod, what string, apply func()) {
	w.change(p, what, apply)
	w.deliverPods()
}

// bindPod takes its name from a small set, so that names are used again.
func (w *world) bindPod() {
	p := &pod{name: fmt.Sprintf("pod-%02d", w.random.IntN(podNames)), uid: fmt.Sprint("uid-", len(w.pods)), phase: corev1.PodPending}
	if i := slices.IndexFunc(w.pods, func(old *pod) bool { return old.inAPI && old.name == p.name }); i >= 0 && !w.deletePod(w.pods[i]) {
		return
	}
	p.guaranteed, p.wantDevices = !w.oneIn(4), w.random.IntN(5)/3
	if p.podLevel = p.guaranteed && w.oneIn(6); p.pinsMemory() {
		p.wantCPUs, p.wantMemory = w.random.IntN(3), 1+w.random.Int64N(3)
		// Nothing but the state files shows what an init container holds.
		if w.hasStateFiles && p.wantCPUs > 0 && w.oneIn(3) {
			p.initCPUs = 3
		}
	}
	w.pods = append(w.pods, p)
	w.changeInAPI(p, fmt.Sprintf("is bound, wanting %d+%d CPUs, %d memory, %d devices", p.wantCPUs, p.initCPUs, p.wantMemory, p.wantDevices), func() { p.inAPI = true })
	w.after(w.usually(2*time.Second), func() { w.admit(p) })
}

// deletePod deletes a pod, by force unless it has finished. It tells whether it did.
func (w *world) deletePod(p *pod) bool {
	if p == w.admitting || p.distortion != undistorted || !p.isFinished() && !w.oneIn(3) {
		return false
	}
	w.changeInAPI(p, "is deleted", func() { p.inAPI = false })
	w.after(w.upTo(3*time.Second), func() { w.release(p) })
	return true
}

func (w *world) admit(p *pod) {
	if !p.inAPI {
		return
	}
	if w.admitting != nil || w.warmth != ready {
		w.after(time.Second/2+w.upTo(time.Second), func() { w.admit(p) })
		return
	}
	// The kubelet hears of a deletion before it hears of the successor, and clears dead pods out before it allocates.
	for _, old := range w.pods {
		if old != p && old.name == p.name {
			w.release(old)
		}
		if old.isReleased {
			old.inCPUFile, old.inOtherFiles, old.isLeaking = false, false, false
		}
	}
	if w.oneIn(12) || !w.allocate(p) {
		w.change(p, "is refused", func() { p.isReleased = true })
		w.writeStateFiles()
		w.setPhaseLater(p, corev1.PodFailed, func() {})
		return
	}
	w.admitting = p
	w.continueAdmission(p)
}

func (w *world) continueAdmission(p *pod) {
	w.change(p, fmt.Sprint("reaches admission stage ", p.stage+1), func() {
		p.stage++
		p.inCPUFile, p.inOtherFiles, p.isLeaking = p.stage >= hasCPUs, true, p.stage == hasDevices
	})
	w.writeStateFiles()
	if p.stage < admitted {
		w.after(w.upTo(300*time.Millisecond), func() { w.continueAdmission(p) })
		return
	}
	w.admitting = nil
	w.after(w.usually(time.Second), func() {
		w.changeInAPI(p, "gets its start time", func() { p.hasStartTime = true })
		w.setPhaseLater(p, corev1.PodRunning, func() {
			if !w.oneIn(8) {
				w.after(w.upTo(3*time.Minute)+w.upTo(time.Minute), func() { w.finish(p) })
			}
		})
	})
}

func (w *world) finish(p *pod) {
	if p.distortion != undistorted || w.warmth != ready {
		w.after(10*time.Second, func() { w.finish(p) })
		return
	}
	w.release(p)
	w.setPhaseLater(p, corev1.PodSucceeded, func() {})
}

func (w *world) setPhaseLater(p *pod, phase corev1.PodPhase, then func()) {
	w.after(w.usually(3*time.Second), func() {
		w.changeInAPI(p, "becomes "+string(phase), func() { p.phase = phase })
		then()
	})
}

// release frees a pod's resources. The CPU manager's file follows within ten seconds, in two writes.
func (w *world) release(p *pod) {
	if p.isReleased {
		return
	}
	w.change(p, "is released", func() { p.isReleased = true })
	w.after(w.upTo(10*time.Second), func() {
		if !p.inCPUFile {
			return
		}
		w.change(p, "leaves the CPU file", func() { p.inCPUFile, p.isLeaking = false, true })
		w.writeStateFiles()
		w.after(w.upTo(20*time.Millisecond), func() {
			p.isLeaking = false
			w.writeStateFiles()
		})
	})
}
