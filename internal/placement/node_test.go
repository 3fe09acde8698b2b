package placement

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

var pod = clustertest.Pod

func look(s *clustertest.Scene) Node {
	return Node{NodeView: s.Cache.View(s.Kubelet.Name), Now: time.Now(), Patience: DefaultPatience}
}

func expect(t *testing.T, s *clustertest.Scene, whole *corev1.Pod, filter, binding Cause) {
	t.Helper()
	trimmed := cluster.TrimPod(whole)
	if f, b := look(s).Filter(trimmed).Cause, look(s).Bind(trimmed).Cause; f != filter || b != binding {
		t.Errorf("%s: the filter gives %s and a binding %s, want %s and %s", whole.Name, f, b, filter, binding)
	}
}

func TestANodeWithoutAnObjectOpensAfterThePatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &clustertest.Scene{Cache: cluster.New(), Kubelet: clustertest.NewKubelet("worker", 4, 8)}
		large, critical := pod("large", 0, 9), pod("critical", 2_000_000_000, 1)
		expect(t, s, large, UnknownNode, UnknownNode)
		whole := s.Kubelet.Node(0)
		// This node's clock is a day ahead.
		whole.CreationTimestamp = metav1.NewTime(time.Now().Add(24 * time.Hour))
		whole.Status.NodeInfo.BootID = "first"
		s.Cache.SetNode(whole)
		expect(t, s, large, NewNode, NewNode)
		expect(t, s, critical, ObjectMissing, ObjectMissing)
		time.Sleep(DefaultPatience)
		expect(t, s, large, ObjectMissing, ObjectMissing)

		s.Publish()
		time.Sleep(time.Hour)
		expect(t, s, large, NoZone, NoZone)
		whole.Status.NodeInfo.BootID = "second"
		s.Cache.SetNode(whole)
		expect(t, s, large, NewNode, NewNode)
		time.Sleep(DefaultPatience)
		expect(t, s, large, ObjectObsolete, ObjectObsolete)
		s.Publish()
		expect(t, s, large, NoZone, NoZone)
	})
}

func TestASilentExporterMakesNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
		s.Cache.SetNode(s.Kubelet.Node(100))
		old := pod("old", 0, 3)
		s.Run(old)

		first := s.Bind(pod("first", 0, 6))
		expect(t, s, pod("small", 0, 2), Fits, PodsOnTheirWay)
		expect(t, s, pod("large", 0, 4), PodsOnTheirWay, PodsOnTheirWay)
		s.Start(first)
		time.Sleep(time.Hour)
		expect(t, s, pod("small", 0, 2), Fits, Fits)
		expect(t, s, pod("large", 0, 4), NoZone, NoZone)
		s.Terminate(old)
		expect(t, s, pod("large", 0, 4), NoZone, NoZone)
		s.Remove(old)
		expect(t, s, pod("large", 0, 4), Fits, Fits)
		expect(t, s, pod("larger", 0, 5), NoZone, NoZone)
	})
}

func TestAPodThatWasAdmittedUnseenMayBeOnAnyZone(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
	object := s.Kubelet.Object()
	gone := s.Start(s.Bind(pod("gone", 0, 4)))
	unseen := s.Start(s.Bind(pod("unseen", 0, 4)))
	s.Remove(gone)
	expect(t, s, pod("large", 0, 8), NoZone, NoZone)

	// A gate that starts now cannot know that the first zone was full.
	s.Cache = cluster.New()
	s.Cache.SetObject(object)
	_, err := s.Cache.ListPods(func(store func(*corev1.Pod)) (string, error) {
		store(unseen)
		return "1", nil
	})
	testfiles.Must(t, err)
	expect(t, s, pod("large", 0, 8), ZonesUnknown, ZonesUnknown)
	expect(t, s, pod("small", 0, 4), Fits, Fits)
}

func TestAPodThatIsNeverAdmittedKeepsOnlyItsOwnRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
		s.Bind(pod("stuck", 0, 6))
		expect(t, s, pod("small", 0, 2), Fits, PodsOnTheirWay)
		time.Sleep(DefaultPatience)
		expect(t, s, pod("small", 0, 2), Fits, Fits)
		expect(t, s, pod("large", 0, 5), PodsOnTheirWay, PodsOnTheirWay)
	})
}

func TestAReservationHoldsTheNodeBrieflyAndItsRoomForLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
		reserved := pod("reserved", 0, 6)
		s.Cache.SetPod(reserved)
		object := s.Kubelet.Object()
		object.Annotations[nrt.ReservationsAnnotation] = look(s).Reserve(cluster.TrimPod(reserved)).Encode()
		s.Cache.SetObject(object)
		small, large := pod("small", 0, 2), pod("large", 0, 7)
		expect(t, s, small, Fits, PodsOnTheirWay)
		expect(t, s, reserved, Fits, Fits)
		time.Sleep(turnLength)
		expect(t, s, small, Fits, Fits)
		expect(t, s, large, PodsOnTheirWay, PodsOnTheirWay)
		time.Sleep(ReservationLife)
		expect(t, s, large, Fits, Fits)
		if got := look(s).Unverified(cluster.TrimPod(large)); len(got) != 1 {
			t.Errorf("a reservation that has run out must be verified, and there are %v", got)
		}
	})
}

func TestAReservationForRoomThatTheCacheDoesNotShowYetKeepsOthersWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clustertest.NewScene(cluster.New(), "worker", 1, 8)
		s.Run(pod("has-ended", 0, 4))
		reserved := pod("reserved", 0, 6)
		s.Cache.SetPod(reserved)
		object := s.Kubelet.Object(s.Pods...)
		object.Annotations[nrt.ReservationsAnnotation] = look(s).Reserve(cluster.TrimPod(reserved)).Encode()
		s.Cache.SetObject(object)
		time.Sleep(turnLength)
		expect(t, s, pod("small", 0, 3), PodsOnTheirWay, PodsOnTheirWay)
	})
}

func TestTheFilterCountsHeldBindingsAndPrefersAnIdleNode(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
	busy := look(s)
	busy.Held = []*cluster.Pod{cluster.TrimPod(pod("first", 0, 4)), cluster.TrimPod(pod("second", 0, 4))}
	if got := busy.Filter(cluster.TrimPod(pod("large", 0, 5))); got.Cause != PodsOnTheirWay {
		t.Errorf("a pod that the held ones leave no room for gets %+v", got)
	}
	small := cluster.TrimPod(pod("small", 0, 4))
	if got, idle := busy.Filter(small), look(s).Filter(small); got.Cause != Fits || got.Score >= idle.Score {
		t.Errorf("a pod that fits behind them gets %+v, and on the idle node %+v", got, idle)
	}
}

func TestANomineeKeepsItsZoneAtBothDoors(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 2, 6)
	victim := pod("victim", -1, 3)
	s.Run(victim)
	s.Terminate(victim)
	nominee := pod("nominee", 0, 6)
	nominee.Status.NominatedNodeName = "worker"
	s.Cache.SetPod(nominee)
	expect(t, s, pod("beside", 0, 2), Fits, Fits)
	expect(t, s, pod("instead", 0, 3), Nominated, Nominated)
	expect(t, s, pod("urgent", 1, 3), Fits, Fits)
	s.Remove(victim)
	expect(t, s, nominee, Fits, Fits)
	s.Cache.DeletePod(cluster.TrimPod(nominee).Name)
	expect(t, s, pod("instead", 0, 3), Fits, Fits)
}

func TestRefusedNodeReadsEveryRefusal(t *testing.T) {
	for cause := range refusals {
		forged := Refusal(NoZone, "other", "")
		if got := RefusedNode("denied the request: " + Refusal(cause, "worker-1.example.com", forged)); got != "worker-1.example.com" {
			t.Errorf("%s gives %q", cause, got)
		}
	}
	if got := RefusedNode("0/1 nodes are available: 1 " + Signature + NoZone.Summary() + ". preemption"); got != "" {
		t.Errorf("the filter's reason gives %q", got)
	}
}

func TestTheDocsListEveryCause(t *testing.T) {
	page, err := os.ReadFile("../../docs/gate.md")
	testfiles.Must(t, err)
	for _, cause := range slices.Concat(Unjudged, slices.Collect(maps.Keys(refusals))) {
		if !strings.Contains(string(page), "`"+string(cause)+"`") || !strings.Contains(string(page), cause.Summary()) {
			t.Errorf("docs/gate.md lacks %s", cause)
		}
	}
}
