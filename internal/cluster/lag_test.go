package cluster_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

var pod = clustertest.Pod

func TestTheObjectIsCurrentOnlyWhileItAccountsForEveryPod(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 4)
	expect := func(step string, unaccounted int, countsEnded bool) {
		t.Helper()
		lag := s.Cache.NodeInfo("worker").Lag()
		if len(lag.Unaccounted) != unaccounted || lag.CountsEndedPods != countsEnded || lag.IsCurrent() != (unaccounted == 0 && !countsEnded) {
			t.Errorf("after %s: %+v", step, lag)
		}
	}
	app := s.Bind(pod("app", 0, 2))
	s.Publish()
	expect("the binding", 1, false)
	s.Start(app)
	expect("the start", 1, false)
	s.Publish()
	expect("the write", 0, false)
	s.Remove(app)
	expect("the end", 0, true)
	s.Publish()
	expect("the last write", 0, false)
}

func freeCPUs(c *cluster.Cluster) (states []string) {
	for _, kubelet := range c.NodeInfo("worker").PossibleKubelets() {
		states = append(states, fmt.Sprint(kubelet.Free(nil).CPUs))
	}
	slices.Sort(states)
	return states
}

func TestAnEndDuringAnAdmissionLeavesBothZonesPossible(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
	old := pod("old", 0, 4)
	s.Run(old)
	s.Terminate(old)
	s.Start(s.Bind(pod("new", 0, 3)))
	s.Remove(old)
	if got := freeCPUs(s.Cache); !slices.Equal(got, []string{"[1 8]", "[4 5]"}) {
		t.Errorf("the node can have %v", got)
	}
}

func TestAPodThatOnlyTheObjectHasEndedOnlyIfAListSaysSo(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
	s.Run(pod("app", 0, 4))
	c := cluster.New()
	c.SetObject(s.Kubelet.Object(s.Pods...))
	if got := freeCPUs(c); !slices.Equal(got, []string{"[0 8]"}) {
		t.Errorf("while the watch of Pods may lag, the node can have %v", got)
	}
	_, err := c.ListPods(func(func(*corev1.Pod)) (string, error) { return "1", nil })
	if got := freeCPUs(c); err != nil || !slices.Equal(got, []string{"[4 8]"}) {
		t.Errorf("after a list, the node can have %v (%v)", got, err)
	}
}

func TestAnotherExportersObjectAccountsForAPodFromItsNextWrite(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 8)
	publish := func() {
		object := s.Kubelet.Object(s.Pods...)
		object.Attributes = slices.DeleteFunc(object.Attributes, func(a v1alpha2.AttributeInfo) bool { return a.Name == nrt.InventoryAttribute })
		s.Cache.SetObject(object)
	}
	publish()
	s.Start(s.Bind(pod("app", 0, 3)))
	for _, isCurrent := range []bool{false, true} {
		if got := freeCPUs(s.Cache); s.Cache.NodeInfo("worker").Lag().IsCurrent() != isCurrent || !slices.Equal(got, []string{"[1 8]"}) {
			t.Errorf("the node can have %v, and its object should be current: %t", got, isCurrent)
		}
		publish()
	}
}
