package monitor

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

// watched is a node whose readings pass through a ledger and a monitor.
type watched struct {
	*node.Reading
	relayErr error
	ledger   *ledger.Ledger
	monitor  Monitor
}

func newWatched() *watched { return &watched{Reading: nodetest.Idle(0, 1), ledger: ledger.New()} }

func (w *watched) after(delay time.Duration) ([]health.Finding, time.Time) {
	w.At = w.At.Add(delay)
	return w.monitor.Update(accounting.Build(w.ledger.Update(new(*w.Reading)), accounting.Exclusions{}), w.relayErr)
}

func TestFaultIsPublishedOnceItHasLasted(t *testing.T) {
	for fault, cause := range map[health.Fault]func(*watched){
		health.DeadDevicePlugin: func(w *watched) { w.Allocatable.Devices = nil },
		health.DeadRelay:        func(w *watched) { w.relayErr = errors.New("the relay is not running") },
		health.LeakedCPUs:       func(w *watched) { w.State.UnleakedCPUs = []int{0, 1, 2, 3, 4, 5} },
		// CPU 8 has gone offline.
		health.KubeletWouldNotStart: func(w *watched) {
			w.State.CPUPolicy = node.CPUStatic
			w.State.UnleakedCPUs = []int{0, 1, 2, 3, 4, 5, 6, 7, 8}
		},
	} {
		w := newWatched()
		w.Allocatable.Devices = nodetest.NICs(0, "a")
		if findings, _ := w.after(0); findings != nil {
			t.Errorf("a healthy node has %v", findings)
		}
		cause(w)
		early, dueAt := w.after(time.Second)
		first, _ := w.after(dueAt.Sub(w.At))
		later, _ := w.after(time.Minute)
		if early != nil || len(first) != 1 || first[0].Fault != fault || !slices.Equal(first, later) {
			t.Errorf("%s gives %v, at %s %v, and then %v", fault, early, dueAt, first, later)
		}
	}
}

func TestNameAtZeroFailsOnlyIfItWasSeenToWork(t *testing.T) {
	for _, hasWorked := range []bool{false, true} {
		w := newWatched()
		if hasWorked {
			w.Allocatable.Devices = nodetest.NICs(0, "a")
			w.after(0)
		}
		w.Allocatable.Devices = nil
		w.NodeAllocatable = []node.Request{{Name: "example.com/no-plugin", Count: 4}, {Name: nodetest.NIC}}
		w.after(0)
		want := health.Finding{Fault: health.DeadDevicePlugin, IsFailure: hasWorked, Detail: health.DeadPluginDetail(nodetest.NIC)}
		if findings, _ := w.after(time.Hour); !slices.Equal(findings, []health.Finding{want}) {
			t.Errorf("has worked: %t; findings: %v", hasWorked, findings)
		}
	}
}
