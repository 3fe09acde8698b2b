package exporter_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/object"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// idleNode is a kubelet and a store for tests of the loop's timing, on a virtual clock.
type idleNode struct {
	trigger    *notification.Trigger
	loop       *exporter.Exporter
	kubeletDir string

	sync.Mutex
	calls, attempts int
	reports         int
	lastList        time.Time
	listed          []node.PodResources
	// duringList runs while a reply is on its way.
	duringList func()
	writes     []nrtupdater.Stamp
	stored     *v1alpha2.NodeResourceTopology
	writeErr   error
	hang       chan struct{}
	cluster    kube.ViewState
	log        strings.Builder
}

func startIdleNode(t *testing.T, heartbeat time.Duration, nodes int64) *idleNode {
	n := &idleNode{trigger: notification.NewTrigger(), cluster: kube.NoView(), kubeletDir: t.TempDir()}
	log := slog.New(slog.NewTextHandler(&n.log, nil))
	writer := object.NewWriter(object.Options{
		Log: log, Store: n, TouchLimit: 1, Heartbeat: heartbeat, Observers: []func(object.Result){n.countReport},
	})
	n.loop = exporter.New(exporter.Options{
		Log: log, Trigger: n.trigger, Cluster: n.Cluster, Stored: writer.Stored, Publishers: []exporter.Publisher{writer},
		Scanner: source.NewWithKubelet(source.Options{SysfsRoot: machine.Write(t), KubeletDir: n.kubeletDir}, n),
	})
	count := func(context.Context) (int64, error) { return nodes, nil }
	go writer.CountNodes(t.Context(), count, func() { n.trigger.Fire(notification.Cluster) })
	go func() { _ = n.loop.Run(t.Context()) }()
	synctest.Wait()
	return n
}

var machine = testfiles.Tree{
	"devices/system/node/node0/cpulist": "0-1", "devices/system/node/node0/distance": "10",
	"devices/system/node/node0/meminfo": "Node 0 MemTotal: 1 kB",
}

func (n *idleNode) countReport(object.Result) {
	n.Lock()
	defer n.Unlock()
	n.reports++
}

func (n *idleNode) Cluster() kube.ViewState {
	n.Lock()
	defer n.Unlock()
	return n.cluster
}

func (n *idleNode) Allocatable(context.Context) (node.Resources, error) {
	n.Lock()
	n.calls++
	hang := n.hang
	n.Unlock()
	if hang != nil {
		<-hang
	}
	return node.Resources{CPUs: []int{1}, Memory: nodetest.Memory(1, 0)}, nil
}

func (n *idleNode) List(context.Context) ([]node.PodResources, time.Time, error) {
	n.Lock()
	defer n.Unlock()
	n.calls++
	n.lastList = time.Now()
	reply := n.listed
	if n.duringList != nil {
		n.duringList()
	}
	return reply, time.Time{}, nil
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
func (*idleNode) Forget()            {}
func (*idleNode) Close() error       { return nil }
func (*idleNode) Started() time.Time { return time.Time{} }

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
			if calls := n.calls; calls >= 50*5.5 {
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

func TestEventAmidATouchStormIsActedOnAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		n.storm(notification.Touch, 2*time.Second)
		n.at(0, func() { n.stored = nil })
		n.trigger.Fire(notification.Cluster)
		n.at(0, func() {
			if n.stored == nil {
				t.Error("the deleted object is not back")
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

func TestOutageLastsUntilEveryWatchIsBack(t *testing.T) {
	for name, status := range map[string]func(*kube.ViewState) *kube.Status{
		"Pods":       func(c *kube.ViewState) *kube.Status { return &c.Pods.Status },
		"the Node":   func(c *kube.ViewState) *kube.Status { return &c.Node.Status },
		"the object": func(c *kube.ViewState) *kube.Status { return &c.Topology.Status },
	} {
		synctest.Test(t, func(t *testing.T) {
			n := startIdleNode(t, 0, 1)
			timedOut := context.DeadlineExceeded
			step := func(watch kube.Status, writeErr error, wantRecoveries int) {
				n.at(0, func() {
					*status(&n.cluster), n.writeErr, n.stored = watch, writeErr, nil
					n.cluster.Pods.Err, n.cluster.Node.Err = timedOut, timedOut
				})
				n.trigger.Fire(notification.Cluster)
				n.at(time.Second, func() {
					if log := n.log.String(); strings.Count(log, "level=ERROR") != 1 || strings.Count(log, "recovered") != wantRecoveries {
						t.Fatalf("the watch of %s has status %d: want one error and %d recoveries:\n%s", name, watch, wantRecoveries, log)
					}
				})
			}
			step(kube.Current, timedOut, 0)
			step(kube.Resuming, nil, 0)
			step(kube.Failing, nil, 0)
			step(kube.Current, nil, 1)
		})
	}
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

func TestHeartbeatRestsOnANewList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 5*time.Second, 1)
		n.at(0, func() { n.cluster.Pods.Status = kube.Current })
		n.at(time.Minute+time.Second, func() {
			if beat := n.writes[len(n.writes)-1]; len(n.writes) < 10 || !beat.ReadAt.Equal(n.lastList) {
				t.Errorf("the last List was at %v; writes: %v", n.lastList, n.writes)
			}
		})
	})
}

func TestLoopIsAliveWhenIdleAndNotWhenStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		n.at(time.Hour, func() {
			if err := n.loop.Alive(); err != nil || n.calls != 2 {
				t.Errorf("%v after %d calls", err, n.calls)
			}
			n.hang = make(chan struct{})
		})
		n.trigger.Fire(notification.Poll)
		n.at(2*time.Minute, func() {
			if n.loop.Alive() == nil {
				t.Error("a stuck loop counts as alive")
			}
			close(n.hang)
		})
	})
}
