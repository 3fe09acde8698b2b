package gate

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// These tests use an object that names no pods, as other exporters write. test/gate has our own.

func setObject(t *testing.T, c *cluster.Cluster, free0, free1 int) {
	const zone = `{name: node-%d, type: Node, resources: [{name: cpu, capacity: 8, allocatable: 8, available: %d}, {name: memory, allocatable: 8Gi, available: 8Gi}]}`
	text := fmt.Sprintf(`{metadata: {name: worker, resourceVersion: "%d"}, topologyPolicies: [SingleNUMANodeContainerLevel], zones: [`+zone+`, `+zone+`]}`,
		time.Now().UnixNano(), 0, free0, 1, free1)
	var object v1alpha2.NodeResourceTopology
	testfiles.Must(t, yaml.Unmarshal([]byte(text), &object))
	c.SetObject(&object)
}

func pinned(name string, cpus int, nodeName string) *corev1.Pod {
	pod := simkubelet.GuaranteedPod(name, strconv.Itoa(cpus), "1Gi")
	pod.Spec.NodeName = nodeName
	pod.Status.Phase = corev1.PodPending
	return pod
}

func look(c *cluster.Cluster) situation {
	return situationOf(c.Member("worker"), line{}, time.Now(), DefaultPatience)
}

func expect(t *testing.T, c *cluster.Cluster, pod *corev1.Pod, filter, binding Verdict) {
	t.Helper()
	trimmed := cluster.TrimPod(pod)
	if f, b := look(c).forFilter(trimmed).Verdict, look(c).forBinding(trimmed).Verdict; f != filter || b != binding {
		t.Errorf("the filter gives %s and a binding %s, want %s and %s", f, b, filter, binding)
	}
}

func TestEveryWaitIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New()
		small, large := pinned("small", 2, ""), pinned("large", 7, "")
		// This node's clock is a day ahead.
		c.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker", CreationTimestamp: metav1.NewTime(time.Now().Add(24 * time.Hour))}})
		expect(t, c, large, NewNode, NewNode)
		time.Sleep(DefaultPatience)
		expect(t, c, large, NoObject, NoObject)

		setObject(t, c, 4, 8)
		expect(t, c, large, Fits, Fits)
		first := pinned("first", 6, "worker")
		c.SetPod(first)
		expect(t, c, small, Fits, Unsettled)
		expect(t, c, large, Unsettled, Unsettled)
		time.Sleep(time.Second)
		first.Status.Phase = corev1.PodRunning
		c.SetPod(first)
		expect(t, c, small, Fits, Unsettled)
		time.Sleep(DefaultPatience)
		expect(t, c, large, Stale, Stale)

		setObject(t, c, 4, 2)
		expect(t, c, small, Fits, Fits)
		expect(t, c, large, NoZone, NoZone)
		time.Sleep(time.Hour)
		expect(t, c, large, NoZone, NoZone)
		c.DeletePod(cluster.TrimPod(first).Name)
		expect(t, c, large, NoZone, NoZone)
		time.Sleep(DefaultPatience)
		expect(t, c, large, Stale, Stale)

		c.DeleteObject("worker")
		expect(t, c, large, NewNode, NewNode)
		time.Sleep(DefaultPatience)
		expect(t, c, large, NoObject, NoObject)
	})
}

func TestOnePodInDoubtNeitherOpensNorClosesALiveNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New()
		c.SetPod(pinned("stuck", 1, "worker"))
		time.Sleep(DefaultPatience)
		setObject(t, c, 4, 4)
		expect(t, c, pinned("small", 2, ""), Fits, Fits)
		expect(t, c, pinned("large", 7, ""), NoZone, NoZone)
	})
}

func TestTheFilterCountsHeldBindingsAndPrefersAnIdleNode(t *testing.T) {
	c := cluster.New()
	setObject(t, c, 4, 8)
	first, second := cluster.TrimPod(pinned("first", 4, "")), cluster.TrimPod(pinned("second", 4, ""))
	busy := situationOf(c.Member("worker"), line{reservation{first, time.Now().Add(time.Hour)}, []*cluster.Pod{first, second}}, time.Now(), DefaultPatience)
	if got := busy.forFilter(cluster.TrimPod(pinned("large", 5, ""))); got.Verdict != Unsettled {
		t.Errorf("a pod that the line leaves no room for gets %+v", got)
	}
	small := cluster.TrimPod(pinned("small", 4, ""))
	if got, idle := busy.forFilter(small), look(c).forFilter(small); got.Verdict != Fits || got.score >= idle.score {
		t.Errorf("a pod that fits behind the line gets %+v, and on the idle node %+v", got, idle)
	}
}

func TestANomineeKeepsItsZone(t *testing.T) {
	c := cluster.New()
	setObject(t, c, 2, 6)
	nominee := pinned("nominee", 6, "")
	nominee.Status.NominatedNodeName = "worker"
	c.SetPod(nominee)
	expect(t, c, pinned("beside", 2, ""), Fits, Fits)
	expect(t, c, pinned("instead", 3, ""), Promised, Fits)
	expect(t, c, nominee, Fits, Fits)
	urgent := pinned("urgent", 3, "")
	urgent.Spec.Priority = new(int32(1))
	expect(t, c, urgent, Fits, Fits)
	c.DeletePod(cluster.TrimPod(nominee).Name)
	expect(t, c, pinned("instead", 3, ""), Fits, Fits)
}
