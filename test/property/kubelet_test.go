package property

import (
	"context"
	"slices"
	"syscall"
	"time"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	devicesPerZone = 3
	deviceName     = "example.com/nic"
	namespace      = "default"
)

// kubelet is the simulated one, and what the history has to know of it.
type kubelet struct {
	sim *simkubelet.Kubelet
	// idle is what the node offers with no pod.
	idle simkubelet.Amounts
	// listsFinished is the behaviour before 1.34.
	listsFinished bool

	started, downAt time.Time
	// warmth is how far a restart has come.
	warmth    simkubelet.Stage
	admitting *pod
}

const ready = simkubelet.DevicesBack

func (w *world) startKubelet(dir string, listsFinished bool) {
	machine := simkubelet.UniformMachine(1+w.random.IntN(3), 8, 16*simkubelet.Gi)
	sim, err := simkubelet.New(dir, simkubelet.Options{Machine: machine, LegacyList: listsFinished, NoSocket: true})
	testfiles.Must(w.t, err)
	testfiles.Must(w.t, sim.RegisterPlugin(deviceName, machine.Devices(devicesPerZone)))
	w.kubelet = kubelet{sim: sim, idle: sim.Available(), listsFinished: listsFinished, started: w.began.Add(-time.Hour), warmth: ready}
}

// advance runs a sequence of the kubelet's through a stage, and lets the exporter see the files.
func (w *world) advance(sequence *simkubelet.Sequence, stage simkubelet.Stage) {
	testfiles.Must(w.t, sequence.Through(stage))
	w.copyFiles()
}

// podResources is the kubelet's API, as the scanner sees it.
type podResources struct{ *world }

func (podResources) Close() error { return nil }

func (w podResources) Started() time.Time {
	w.Lock()
	defer w.Unlock()
	return w.started
}

func (w podResources) Allocatable(context.Context) (node.Resources, error) {
	w.Lock()
	defer w.Unlock()
	w.countCall()
	if w.warmth == simkubelet.SocketDown {
		return node.Resources{}, syscall.ECONNREFUSED
	}
	return source.FromAllocatable(w.sim.Replies().Allocatable), nil
}

func (w podResources) List(context.Context) ([]node.PodResources, time.Time, error) {
	w.Lock()
	defer w.Unlock()
	w.countCall()
	if w.warmth == simkubelet.SocketDown {
		return nil, time.Time{}, syscall.ECONNREFUSED
	}
	reply := w.sim.Replies().List.GetPodResources()
	if p := w.distorted; p != nil {
		reply = slices.DeleteFunc(reply, func(entry *api.PodResources) bool { return entry.GetName() == p.Name })
		if w.isEmptied {
			reply = append(reply, &api.PodResources{Namespace: namespace, Name: p.Name})
		}
	}
	return source.FromList(reply), w.started, nil
}
