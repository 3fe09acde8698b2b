package exporter

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// idleNode is a scanner and a store for tests of the loop's timing, on a virtual clock.
type idleNode struct {
	trigger *notification.Trigger
	loop    *Exporter

	sync.Mutex
	scans, attempts int
	writes          []nrtupdater.Stamp
	stored          *v1alpha2.NodeResourceTopology
	writeErr        error
	hang            chan struct{}
}

func startIdleNode(t *testing.T, heartbeat time.Duration, nodes int64) *idleNode {
	n := &idleNode{trigger: notification.NewTrigger()}
	n.loop = New(Options{
		Log: slog.New(slog.DiscardHandler), Trigger: n.trigger, Scanner: n, Store: n, TouchLimit: 1,
		Heartbeat: heartbeat, CountNodes: func(context.Context) (int64, error) { return nodes, nil },
	})
	go func() { _ = n.loop.Run(t.Context()) }()
	synctest.Wait()
	return n
}

func (n *idleNode) Scan(context.Context, kube.State[node.Pod], []kube.Node) (accounting.Input, error) {
	n.Lock()
	n.scans++
	hang := n.hang
	n.Unlock()
	if hang != nil {
		<-hang
	}
	return accounting.Input{Reading: &node.Reading{At: time.Now()}}, nil
}

func (n *idleNode) Write(_ context.Context, content nrtupdater.Content, stamp nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error) {
	n.Lock()
	defer n.Unlock()
	if n.attempts++; n.writeErr != nil {
		return nil, n.writeErr
	}
	n.writes, n.stored = append(n.writes, stamp), content.Object(metav1.ObjectMeta{}, stamp)
	return n.stored, nil
}

func (n *idleNode) Stored(context.Context) (*v1alpha2.NodeResourceTopology, error) {
	return n.stored, nil
}
func (*idleNode) Refresh()           {}
func (*idleNode) Forget()            {}
func (*idleNode) RetryAt() time.Time { return time.Time{} }
func (*idleNode) Warnings() []string { return nil }

// storm fires a cause every millisecond, and returns the time of the last.
func (n *idleNode) storm(cause notification.Cause, length time.Duration) (last time.Time) {
	for range length / time.Millisecond {
		n.trigger.Fire(cause)
		last = time.Now()
		time.Sleep(time.Millisecond)
	}
	synctest.Wait()
	return last
}

// at runs look while the loop stands still, after some time has passed.
func (n *idleNode) at(after time.Duration, look func()) {
	time.Sleep(after)
	synctest.Wait()
	n.Lock()
	defer n.Unlock()
	look()
}

func TestTouchStormKeepsToTheLimitsAndItsLastTouchIsAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		last := n.storm(notification.Touch, 5500*time.Millisecond)
		n.at(0, func() {
			if calls := 2 * n.scans; calls >= 50*5.5 {
				t.Errorf("%d calls of the kubelet", calls)
			}
		})
		n.at(time.Minute, func() {
			if final := n.writes[len(n.writes)-1]; len(n.writes) > 8 || final.ReadAt.Before(last) || final.Reason != nrtupdater.RTEUpdateReactive {
				t.Errorf("the last touch was at %v; writes: %v", last, n.writes)
			}
		})
	})
}

func TestEventAmidATouchStormIsReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		n.storm(notification.Touch, 2*time.Second)
		var before int
		n.at(0, func() { before = n.scans })
		n.trigger.Fire(notification.Cluster)
		n.at(0, func() {
			if n.scans != before+1 {
				t.Errorf("%d scans", n.scans-before)
			}
		})
	})
}

func TestTouchesDoNotHammerAFailingAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		n.at(0, func() { n.writeErr, n.stored = errors.New("503"), nil })
		n.storm(notification.Touch, 10*time.Second)
		n.at(0, func() {
			if n.writeErr = nil; n.attempts > 45 {
				t.Errorf("%d attempts", n.attempts)
			}
		})
		n.at(5*time.Second, func() {
			if n.stored == nil {
				t.Error("the object is not back")
			}
		})
	})
}

func TestClusterBeatsOnceInAnInterval(t *testing.T) {
	// A node's mean wait is N intervals, until the cap of two hours makes it one hour.
	for nodes, mean := range map[int64]time.Duration{1: 5 * time.Second, 200: 1000 * time.Second, 5000: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			n := startIdleNode(t, 5*time.Second, nodes)
			n.at(2000*mean, func() {
				if beats := len(n.writes) - 1; beats < 1800 || beats > 2200 || n.writes[1].Reason != nrtupdater.RTEUpdatePeriodic {
					t.Errorf("%d nodes: %d beats, want about 2000", nodes, beats)
				}
			})
		})
	}
}

func TestLoopIsAliveWhenIdleAndNotWhenStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		n.at(time.Hour, func() {
			if err := n.loop.Alive(); err != nil || n.scans != 1 {
				t.Errorf("%v after %d scans", err, n.scans)
			}
			n.hang = make(chan struct{})
		})
		n.trigger.Fire(notification.Poll)
		n.at(stuckAfter+time.Second, func() {
			if n.loop.Alive() == nil {
				t.Error("a stuck loop counts as alive")
			}
			close(n.hang)
		})
	})
}
