package property

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

type fault string

const (
	kubeletRestart fault = "kubelet restart"
	// The exporter knows of a cut watch, and not of a lag.
	watchCut      fault = "watch cut"
	watchLag      fault = "watch lag"
	apiOutage     fault = "API outage"
	daemonStopped fault = "exporter restart"
	damagedFile   fault = "damaged state file"
	distortedPod  fault = "pod missing from List"
)

// calmAfter is how long after a fault the exporter may still make up for it. It is the wait for a starting kubelet.
const calmAfter = 6 * time.Second

// faults may overlap.
type faults struct {
	active  map[fault]bool
	endedAt time.Time
	// damage has the quarters that are left of each damaged file.
	damage map[string]int
}

// isCalm tells that no fault but the given ones has been active lately.
func (w *world) isCalm(except ...fault) bool {
	for kind := range w.active {
		if !slices.Contains(except, kind) {
			return false
		}
	}
	return time.Since(w.endedAt) >= calmAfter
}

func (w *world) startFault() {
	kinds := []fault{kubeletRestart, watchCut, watchLag, apiOutage, daemonStopped, damagedFile, distortedPod}
	kind, length := kinds[w.random.IntN(len(kinds))], w.upTo(30*time.Second)
	if w.oneIn(5) {
		length += time.Duration(w.random.Int64N(int64(longestStep)))
	}
	// Only an exporter that has seen the node before can know what a damaged file or an emptied pod hides.
	needsHistory := kind == damagedFile || kind == distortedPod
	if w.active[kind] || needsHistory && !w.isCalm(distortedPod, damagedFile) || kind == daemonStopped && (w.active[damagedFile] || w.active[distortedPod]) {
		return
	}
	end := func(undo func()) {
		delete(w.active, kind)
		w.tell("END " + string(kind))
		undo()
		w.endedAt = time.Now()
	}
	if w.active == nil {
		w.active = map[fault]bool{}
	}
	w.active[kind] = true
	w.tell("FAULT " + string(kind))
	undo := func() {}
	switch kind {
	case kubeletRestart:
		w.restartKubelet(length, func() { end(undo) })
		return
	case watchCut, watchLag, apiOutage:
		w.fire(notification.Cluster)
		undo = func() { w.deliverPods(); w.fire(notification.Cluster) }
	case daemonStopped:
		w.stopDaemon()
		undo = w.startDaemon
	case damagedFile:
		w.damage = map[string]int{stateFiles[w.random.IntN(len(stateFiles))]: w.random.IntN(3)}
		w.writeStateFiles()
		undo = func() { w.damage = nil; w.writeStateFiles() }
	case distortedPod:
		undo = w.distortPod()
	}
	w.after(length, func() { end(undo) })
}

func (w *world) distortPod() (undo func()) {
	i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.holds() && p.inAPI && w.isSettled(p) })
	if i < 0 {
		return func() {}
	}
	p := w.pods[i]
	p.distortion = unlisted + distortion(w.random.IntN(2))
	w.fire(notification.Touch)
	return func() { p.distortion = undistorted }
}

// restartKubelet goes through the stages of a real one, which lists every pod within two seconds of its managers' start.
func (w *world) restartKubelet(downFor time.Duration, done func()) {
	if w.admitting != nil {
		w.after(100*time.Millisecond, func() { w.restartKubelet(downFor, done) })
		return
	}
	w.warmth = down
	for _, p := range w.pods {
		if !p.inAPI {
			w.release(p)
		}
	}
	at := time.Duration(0)
	then := func(delay time.Duration, next warmth, also func()) {
		at += delay
		w.after(at, func() {
			w.warmth = next
			w.tell("kubelet warms to stage " + string(rune('0'+next)))
			also()
		})
	}
	then(downFor, repliesEmpty, func() {
		w.started = time.Now()
		w.writeStateFiles()
		w.fire(notification.Kubelet)
	})
	slow := w.upTo(4 * time.Second)
	// Without its state file, a manager that stays silent for ten seconds counts as off.
	if w.hasStateFiles && !w.active[damagedFile] && w.oneIn(4) {
		slow += 2 * time.Minute
	}
	then(w.upTo(2*time.Second), podsEmptied, func() {})
	then(slow, somePodsListed, func() {})
	then(w.upTo(2*time.Second), devicesMissing, func() {})
	then(w.usually(3*time.Second), ready, func() {
		w.writeStateFiles()
		w.fire(notification.Cluster)
		done()
	})
}
