package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestEachStepOfAPodsLifeIsOneWriteWithNoTouch(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	pod := simkubelet.GuaranteedPod("app", "2", "1Gi")
	must(t, n.Bind(bounded(t), pod))
	n.awaitDoubt(pod)
	must(t, n.Kubelet.Admit(pod))
	if admitted := n.awaitTruth(); admitted.Reason() != "reactive" {
		t.Errorf("the admission was written as %q", admitted.Reason())
	}
	must(t, n.SetPhase(bounded(t), pod, corev1.PodRunning))
	n.awaitTruth(pod)
	must(t, n.Complete(bounded(t), pod))
	n.awaitTruth(pod)
	must(t, n.Unbind(bounded(t), pod))
	n.awaitTruth()
	if writes := n.writes(); writes != 6 {
		t.Errorf("%d writes, want the first and one for each of five steps", writes)
	}
}

func TestPodsLifeNeedsNoCallWhereTheStateFilesAreSeen(t *testing.T) {
	t.Parallel()
	n, _ := quietNode(t)
	// Any call would now fail, and so would a pod that depended on it.
	n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.InternalError, Allocatable: simkubelet.InternalError})
	pod := n.runApp("app")
	n.awaitTruth(pod)
	must(t, n.Complete(bounded(t), pod))
	n.awaitTruth(pod)
}

func TestReplyThatLagsAFileEventIsReadAgainWithoutPodObjects(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{role: role.Operator()})
	pod := n.runApp("app")
	n.start()
	n.awaitTruth(pod)
	end, err := n.Kubelet.BeginEnd(pod)
	must(t, err)
	lists := n.Kubelet.Calls().List
	must(t, end.Through(simkubelet.EndAnnounced))
	eventually(t, "a List after the event", func() bool { return n.Kubelet.Calls().List > lists })
	must(t, end.Through(simkubelet.Released))
	n.awaitTruth()
}

func TestReplyThatLagsAForceDeleteIsReadAgain(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	pod := n.runApp("app")
	n.awaitTruth(pod)
	must(t, n.Unbind(bounded(t), pod))
	// While List has the pod, it counts as live.
	n.awaitTruth()
	must(t, n.Kubelet.Forget(pod))
	n.awaitTruth()
}

func TestReplyThatLagsAStateFileIsReadAgain(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	// With no Pod object, only the kubelet's directory tells of this pod.
	pod := simkubelet.GuaranteedPod("static", "2", "1Gi")
	must(t, n.Kubelet.Admit(pod))
	n.awaitTruth()

	end, err := n.Kubelet.BeginEnd(pod)
	must(t, err)
	must(t, end.Through(simkubelet.EndAnnounced))
	n.awaitLists(1)
	must(t, end.Through(simkubelet.Released))
	n.awaitTruth()
}

func TestLateDevicePluginAppears(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.addNICs()
	n.awaitAmounts(1, nic, [3]int64{2, 2, 2})
}

func TestChangeOfTheNodesAllocatableFindsAKilledPlugin(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	pod := n.run(podWith("app", nic, "1"))
	n.start()
	n.awaitTruth(pod)

	n.Kubelet.KillPlugin(nic)
	patch := []byte(`{"status":{"allocatable":{"example.com/nic":"0"}}}`)
	_, err := n.plane.Nodes().Patch(bounded(t), n.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	must(t, err)
	n.awaitAmounts(0, nic, [3]int64{1, 0, 0})
}

func TestPollFindsWhatNoEventMarks(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t, "--sleep-interval=200ms")
	grown := simkubelet.SmallMachine()
	grown[1].Memory += simkubelet.Gi
	must(t, grown.WriteSysfs(n.Kubelet.Sysfs))
	if v := n.awaitAmounts(1, "memory", [3]int64{10 * simkubelet.Gi, 8 * simkubelet.Gi, 8 * simkubelet.Gi}); v.Reason() != "periodic" {
		t.Errorf("the poll wrote as %q", v.Reason())
	}
}

func TestIdlePollsAskNothingOfTheAPIServer(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{Options: simkubelet.Options{Machine: simkubelet.UniformMachine(2, 128, 128*simkubelet.Gi)}})
	var pods []*corev1.Pod
	for i := range 100 {
		pods = append(pods, n.runApp(fmt.Sprint("app-", i)))
	}
	n.start("--sleep-interval=100ms")
	n.awaitTruth(pods...)
	n.awaitWatches(3)

	before := len(n.proxy.Requests())
	n.awaitLists(11)
	if requests := n.proxy.Requests()[before:]; len(requests) > 0 {
		t.Errorf("ten idle polls made requests: %+v", requests)
	}
	for _, request := range n.proxy.Requests() {
		if (request.Verb == faultproxy.List || request.Verb == faultproxy.Watch) && !request.Query.Has("fieldSelector") {
			t.Errorf("a request grows with the cluster: %+v", request)
		}
	}
}

// awaitWatches waits until the daemon has asked for so many watches in all.
func (n *node) awaitWatches(count int) {
	n.t.Helper()
	eventually(n.t, "the daemon's watches", func() bool {
		return n.requests(func(r faultproxy.Request) bool { return r.Verb == faultproxy.Watch }) >= count
	})
}

func TestEveryTouchOfAnIdleNodeIsAcknowledged(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	// The later touches come inside the limit's second, so they are put off, not dropped.
	for range 3 {
		if ack := n.touchAndAwait(); !ack.Offers(n.Kubelet.Available()) || !ack.Hashes() {
			t.Errorf("the acknowledgement is %s", ack)
		}
	}
}

func TestTouchStormIsCheapAndHidesNoChange(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	began, callsBefore := time.Now(), n.Kubelet.Calls().Total()
	stopStorm := n.touchStorm()
	n.awaitFrom(3, "three acknowledgements", anyVersion)
	n.awaitTruth(n.runApp("app"))
	stopStorm()

	// Load can only lower these rates. The constants are the first write, the pod's three, and a burst.
	writes, calls := n.writes(), n.Kubelet.Calls().Total()-callsBefore
	seconds := time.Since(began).Seconds()
	if float64(writes) > seconds+5 || float64(calls) > 50*seconds+10 {
		t.Errorf("%d writes and %d kubelet calls in %.1f s, want at most 1 and 50 a second", writes, calls, seconds)
	}
}

func TestChangeDoesNotWaitForTheTouchLimit(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	root := configRoot(t, "topologyExporter: {maxEventPerTimeUnit: 1, timeUnitToLimitEvents: 1h}", "")
	startDaemon(t, n.flags(root))
	n.awaitTruth()
	n.touchAndAwait()
	n.forceCycle()
	if writes := n.writes(); writes != 2 {
		t.Errorf("%d writes, want the first and one acknowledgement in this hour", writes)
	}
	n.awaitTruth(n.runApp("app"))
}

// touchStorm touches the notification file about a thousand times a second until it is stopped.
func (n *node) touchStorm() (stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
			for range 10 {
				if err := n.Touch(); err != nil {
					n.t.Error(err)
					return
				}
			}
		}
	}()
	stop = func() { cancel(); <-done }
	n.t.Cleanup(stop)
	return stop
}

func TestHeartbeatSlowsAsTheClusterGrows(t *testing.T) {
	t.Parallel()
	const interval = 50 * time.Millisecond
	n := newNode(t, setup{plane: ownPlane(t)})
	n.start("--heartbeat-interval=" + interval.String())
	if beat := n.awaitFrom(3, "three heartbeats", anyVersion); beat.Reason() != "periodic" || !beat.Offers(n.Kubelet.Available()) {
		t.Errorf("a heartbeat wrote %s", beat)
	}

	// Among 41 objects a gap is uniform up to 4 s, so that five add up to under 0.6 s less than once in a million.
	n.addOtherObjects(40)
	from := n.awaitFrom(n.objects.Len()+1, "a heartbeat that has counted again", anyVersion)
	to := n.awaitFrom(from.Index+5, "five more heartbeats", anyVersion)
	if took := readAt(t, to).Sub(readAt(t, from)); took < 12*interval {
		t.Errorf("five heartbeats among 41 objects took %s", took)
	}
	for _, request := range n.proxy.Requests() {
		if request.Verb == faultproxy.List && !request.Query.Has("fieldSelector") && request.Query.Get("limit") != "1" {
			t.Errorf("the objects were counted by %+v", request)
		}
	}
}

func (n *node) addOtherObjects(count int) {
	n.t.Helper()
	for range count {
		other := &v1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{GenerateName: "other-"}, Zones: v1alpha2.ZoneList{}}
		_, err := n.plane.Topologies().Create(bounded(n.t), other, metav1.CreateOptions{})
		must(n.t, err)
	}
}

func readAt(t *testing.T, v nrtwatch.Version) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, v.Annotations["resource-topology-exporter/read-at"])
	must(t, err)
	return at
}
