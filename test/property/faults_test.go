package property

import (
	"fmt"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

type fault string

const (
	kubeletRestart fault = "kubelet restart"
	// deletedFiles comes with a restart of the kubelet, which then admits every pod anew.
	deletedFiles fault = "deleted state files"
	// The exporter knows of a cut watch, and not of a lag.
	watchCut      fault = "watch cut"
	watchLag      fault = "watch lag"
	apiOutage     fault = "API outage"
	daemonStopped fault = "exporter restart"
	damagedFile   fault = "damaged state file"
	distortedPod  fault = "pod missing from List"
	// relayLate comes with a new exporter and an empty volume. A dead relay is restarted, and a stuck one goes on.
	relayLate  fault = "late relay"
	relayDead  fault = "dead relay"
	relayStuck fault = "stuck relay"
)

var fileFaults = []fault{damagedFile, relayLate, relayDead, relayStuck}

// calmAfter is how long after a fault the exporter may still make up for it. It is the wait for a starting kubelet.
const calmAfter = 6 * time.Second

// readmitted is the stage of a restart from which deleted state files have every pod again.
const readmitted = simkubelet.AllPodsListed

// faults may overlap.
type faults struct {
	active  map[fault]bool
	endedAt map[fault]time.Time
	// damage has the quarters that are left of each damaged file.
	damage map[node.StateFile]int
	// distorted is left out of List or, if isEmptied, listed with nothing.
	distorted *pod
	isEmptied bool
}

// isCalm tells that no fault but the given ones has been active lately.
func (w *world) isCalm(except ...fault) bool {
	for kind, endedAt := range w.endedAt {
		if !slices.Contains(except, kind) && (w.active[kind] || time.Since(endedAt) < calmAfter) {
			return false
		}
	}
	return true
}

func (w *world) begin(kind fault) {
	w.active[kind] = true
	w.endedAt[kind] = time.Time{}
	w.tell("FAULT " + string(kind))
}

func (w *world) end(kind fault) {
	delete(w.active, kind)
	w.endedAt[kind] = time.Now()
	w.tell("END " + string(kind))
}

func (w *world) canBegin(kind fault) bool {
	// Only an exporter that has seen the node before can know what deleted files or an emptied pod hide.
	hidesSomething := w.active[deletedFiles] || w.active[distortedPod]
	switch kind {
	case deletedFiles:
		return w.hasStateFiles && w.isCalm()
	case distortedPod:
		return w.isCalm()
	case daemonStopped:
		return !w.active[kind] && !hidesSomething
	case relayLate:
		return w.hasRelay && !w.isRelayStopped() && !w.active[daemonStopped] && !hidesSomething
	case relayDead, relayStuck:
		return w.hasRelay && !w.isRelayStopped()
	default:
		return !w.active[kind]
	}
}

func (w *world) startFault() {
	kinds := append([]fault{kubeletRestart, deletedFiles, watchCut, watchLag, apiOutage, daemonStopped, distortedPod}, fileFaults...)
	kind := kinds[w.random.IntN(len(kinds))]
	length := w.upTo(30 * time.Second)
	if w.oneIn(3) {
		length += time.Duration(w.random.Int64N(int64(longestStep)))
	}
	switch {
	case !w.canBegin(kind):
	case kind == kubeletRestart || kind == deletedFiles:
		w.restartKubelet(kind, length)
	default:
		w.begin(kind)
		undo := w.cause(kind)
		w.after(length, func() {
			w.end(kind)
			undo()
		})
	}
}

func (w *world) cause(kind fault) (undo func()) {
	switch kind {
	case daemonStopped:
		w.stopDaemon()
		return w.startDaemon
	case damagedFile:
		w.damage = map[node.StateFile]int{node.StateFiles[w.random.IntN(len(node.StateFiles))]: w.random.IntN(3)}
		w.copyFiles()
		return func() {
			w.damage = nil
			w.copyFiles()
		}
	case distortedPod:
		return w.distortPod()
	case relayLate, relayDead, relayStuck:
		return w.stopRelay(kind)
	default:
		w.fire(notification.Cluster)
		return func() {
			w.deliverPods()
			w.fire(notification.Cluster)
		}
	}
}

func (w *world) stopRelay(kind fault) (undo func()) {
	w.relayStoppedAt = time.Now()
	noticedAfter := w.upTo(beatGap)
	switch kind {
	case relayLate:
		w.stopDaemon()
		for _, file := range node.StateFiles {
			w.setFile(file, absent)
		}
		w.startDaemon()
	case relayStuck:
		noticedAfter += stuckAfter
	default:
	}
	// The daemon looks at the heartbeat once a second.
	w.after(noticedAfter, func() { w.fire(notification.Kubelet) })
	return func() {
		w.copyFiles()
		w.fire(notification.Kubelet)
	}
}

func (w *world) distortPod() (undo func()) {
	i := slices.IndexFunc(w.pods, func(p *pod) bool {
		return p.holds() && p.inAPI && p.Status.StartTime != nil && w.isSettled(p)
	})
	if i >= 0 {
		w.distorted = w.pods[i]
		w.isEmptied = w.oneIn(2)
		w.fire(notification.Touch)
	}
	return func() { w.distorted = nil }
}

// restartKubelet goes through the stages of a real one, which lists every pod within two seconds of its managers' start.
func (w *world) restartKubelet(kind fault, downFor time.Duration) {
	if w.admitting != nil {
		return
	}
	w.begin(kubeletRestart)
	w.begin(kind)
	restart := w.sim.BeginRestart()
	reach := func(stage simkubelet.Stage) {
		w.warmth = stage
		w.tell(fmt.Sprint("the kubelet reaches stage ", stage))
		w.advance(restart, stage)
	}
	w.downAt = time.Now()
	reach(simkubelet.SocketDown)
	// The daemon hears the connection close.
	w.fire(notification.Poll)

	slow := w.upTo(4 * time.Second)
	// Without its state file, a manager that stays silent for ten seconds counts as off.
	if w.hasStateFiles && !w.hasRelay && !w.filesAreFaulty() && w.oneIn(3) {
		slow += 2 * time.Minute
	}
	at := time.Duration(0)
	then := func(delay time.Duration, happen func()) {
		at += delay
		w.after(at, happen)
	}
	then(downFor, func() {
		w.started = time.Now()
		reach(simkubelet.RepliesEmpty)
		w.fire(notification.Kubelet)
	})
	then(w.upTo(2*time.Second), func() { reach(simkubelet.PodsEmptied) })
	then(slow, func() { reach(simkubelet.SomePodsListed) })
	then(w.upTo(2*time.Second), func() { reach(simkubelet.AllPodsListed) })
	then(w.usually(3*time.Second), func() {
		reach(ready)
		w.fire(notification.Cluster)
		w.end(kubeletRestart)
		w.end(kind)
	})
}

// afterDeletion returns what a deleted state file holds until the pods are admitted again.
func (w *world) afterDeletion(file node.StateFile) string {
	if w.warmth == simkubelet.SocketDown {
		return absent
	}
	return map[node.StateFile]string{
		node.CPUFile:    `{"policyName":"static","defaultCpuSet":"0-23"}`,
		node.MemoryFile: `{"policyName":"Static"}`,
		node.DeviceFile: `{"Data":{"PodDeviceEntries":[]}}`,
	}[file]
}
