package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestFirstObjectDescribesTheNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	pod := n.run(podWith("app", nic, "1"))
	n.start()
	first := n.awaitFrom(0, "the first object", anyVersion)

	for name, want := range map[string]string{
		"topologyManagerPolicy":        "single-numa-node",
		"topologyManagerScope":         "container",
		"cpuManagerPolicy":             "static",
		"memoryManagerPolicy":          "Static",
		podfingerprint.Attribute:       nrtwatch.Fingerprint(pod),
		podfingerprint.AttributeMethod: podfingerprint.MethodWithExclusiveResources,
	} {
		if got := first.Attribute(name); got != want {
			t.Errorf("attribute %s is %q, want %q", name, got, want)
		}
	}
	for name, want := range map[corev1.ResourceName][3]int64{
		"cpu":                {4, 3, 2},
		"memory":             {9 * simkubelet.Gi, 8 * simkubelet.Gi, 7 * simkubelet.Gi},
		simkubelet.Hugepages: {512 * simkubelet.Mi, 512 * simkubelet.Mi, 512 * simkubelet.Mi},
		nic:                  {2, 2, 1},
	} {
		if got, _ := amounts(first, 0, name); got != want {
			t.Errorf("node-0 has %s at %v, want %v", name, got, want)
		}
	}
	if diff := cmp.Diff(v1alpha2.CostList{{Name: "node-0", Value: 21}, {Name: "node-1", Value: 10}}, first.Zones[1].Costs); diff != "" {
		t.Errorf("costs of node-1 (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(n.wantedOwner(), first.OwnerReferences); diff != "" {
		t.Errorf("owner (-want +got):\n%s", diff)
	}
	if first.Reason() != "periodic" || !first.Hashes(pod) || first.Annotations[podfingerprint.Annotation] != nrtwatch.Fingerprint(pod) {
		t.Errorf("annotations: %v, want a periodic write with the attribute's fingerprint", first.Annotations)
	}
}

func (n *node) wantedOwner() []metav1.OwnerReference {
	n.t.Helper()
	object, err := n.plane.Nodes().Get(bounded(n.t), n.Name, metav1.GetOptions{})
	must(n.t, err)
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: object.UID}}
}

func TestObjectWaitsForTheNodeAndTakesItsNewUID(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	lists := n.Kubelet.Calls().List
	must(t, n.plane.Nodes().Delete(bounded(t), n.Name, metav1.DeleteOptions{}))
	eventually(t, "the cycle that the Node's deletion causes", func() bool { return n.Kubelet.Calls().List > lists })
	next := n.deleteObject() // as the garbage collector would
	d.awaitLog(failureLine + ".*no Node")
	n.forceCycle()

	must(t, n.Register(bounded(t)))
	if diff := cmp.Diff(n.wantedOwner(), n.awaitFrom(next, "the object's return", anyVersion).OwnerReferences); diff != "" {
		t.Errorf("owner of the first object after the deletion (-want +got):\n%s", diff)
	}
}

func TestRestartKeepsTheObjectAndItsDeviceNames(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	pod := n.runApp("app")
	d := n.start()
	before := n.awaitTruth(pod)
	d.stop()

	n.Kubelet.KillPlugin(nic)
	n.start()
	if after := n.awaitAmounts(0, nic, [3]int64{}); after.UID != before.UID || !after.Hashes(pod) {
		t.Errorf("after the restart the object is %s with UID %s, want UID %s and the same pods", after, after.UID, before.UID)
	}
}

func TestExposedTimingIsNoReasonToWrite(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t, "--expose-timing", "--sleep-interval=100ms")
	n.awaitLists(5)
	if writes := n.writes(); writes != 1 {
		t.Errorf("%d writes, want only the first", writes)
	}
	annotations := n.touchAndAwait().Annotations
	if got := annotations["k8stopoawareschedwg/update-interval"]; got != "100ms" {
		t.Errorf("update-interval is %q", got)
	}
	if _, err := time.ParseDuration(annotations["k8stopoawareschedwg/sleep-duration"]); err != nil {
		t.Errorf("sleep-duration: %v", err)
	}
}

func TestSparseZoneIDsAreFilledUpToTheLimit(t *testing.T) {
	t.Parallel()
	machine := simkubelet.UniformMachine(8, 4, 8*simkubelet.Gi)
	for i, id := range []int{0, 8, 250, 251, 252, 253, 254, 255} {
		machine[i].ID = id
		if id >= 250 {
			machine[i].CPUs = cpuset.New()
		}
	}
	n := newNode(t, setup{Options: simkubelet.Options{Machine: machine}})
	d := n.start()
	n.await("the first object", anyVersion)
	zones := n.touchAndAwait().Zones
	if len(zones) != 9 {
		t.Fatalf("%d zones, want node-0 to node-8", len(zones))
	}
	for id, zone := range zones {
		if exists := id == 0 || id == 8; zone.Name != fmt.Sprint("node-", id) || exists != (len(zone.Resources) > 0) {
			t.Errorf("zone %d is %+v", id, zone)
		}
	}
	d.expectLoggedOnce(`level=WARN.*250`)
}

func TestDeviceInNoZoneCostsOneWarning(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	must(t, n.Kubelet.RegisterPlugin(nic, []simkubelet.Device{{ID: "a", Zones: []int{0}}, {ID: "b", Zones: []int{5}}}))
	n.awaitAmounts(0, nic, [3]int64{1, 1, 1})
	n.touchAndAwait()
	d.expectLoggedOnce(`level=WARN.*example.com/nic`)
}
