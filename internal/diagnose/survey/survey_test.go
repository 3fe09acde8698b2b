package survey

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// addNode adds a Node of two zones with 4 CPUs each, of which so many are free.
func addNode(t *testing.T, c *cluster.Source, name, policy string, free0, free1 int, edit func(*corev1.Node, *v1alpha2.NodeResourceTopology)) {
	t.Helper()
	const zone = `{name: node-%d, type: Node, resources: [{name: cpu, capacity: 4, allocatable: 4, available: %d}, {name: memory, allocatable: 8Gi, available: 8Gi}]}`
	text := fmt.Sprintf(`{metadata: {name: %s}, attributes: [{name: topologyManagerPolicy, value: %s}, {name: topologyManagerScope, value: container}], zones: [`+zone+`, `+zone+`]}`,
		name, policy, 0, free0, 1, free1)
	var object v1alpha2.NodeResourceTopology
	testfiles.Must(t, yaml.Unmarshal([]byte(text), &object))
	whole := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "current"}}
	if edit != nil {
		edit(whole, &object)
	}
	c.SetNode(whole)
	c.SetObject(&object)
}

func TestEachNodeGetsItsCause(t *testing.T) {
	c := &cluster.Source{Cluster: cluster.New()}
	addNode(t, c, "roomy", "single-numa-node", 1, 4, nil)
	addNode(t, c, "a-far-off", "single-numa-node", 1, 1, nil)
	addNode(t, c, "fragmented", "single-numa-node", 2, 2, nil)
	addNode(t, c, "restricted", "restricted", 2, 2, nil)
	addNode(t, c, "spanning", "best-effort", 2, 2, nil)
	addNode(t, c, "cordoned", "single-numa-node", 4, 4, func(n *corev1.Node, _ *v1alpha2.NodeResourceTopology) { n.Spec.Unschedulable = true })
	addNode(t, c, "small", "single-numa-node", 4, 4, func(n *corev1.Node, _ *v1alpha2.NodeResourceTopology) {
		n.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("9")}
	})
	addNode(t, c, "replaced", "single-numa-node", 4, 4, func(_ *corev1.Node, o *v1alpha2.NodeResourceTopology) {
		o.OwnerReferences = []metav1.OwnerReference{{Kind: "Node", UID: "earlier"}}
	})
	addNode(t, c, "behind", "single-numa-node", 4, 4, func(_ *corev1.Node, o *v1alpha2.NodeResourceTopology) {
		o.Attributes = append(o.Attributes, v1alpha2.AttributeInfo{Name: "nodeTopologyPodsFingerprint", Value: fingerprint.Sign(nil)})
	})
	c.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}})
	unseen := simkubelet.GuaranteedPod("unseen", "1", "1Gi")
	unseen.Spec.NodeName = "behind"
	unseen.Status.Phase = corev1.PodRunning
	c.SetPod(unseen)

	rule := fingerprint.Rule{InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
	var got []string
	nodes := map[string]Node{}
	for _, group := range OfManifest(c, rule, simkubelet.GuaranteedPod("app", "3", "1Gi")).Groups {
		for _, n := range group.Nodes {
			got = append(got, n.Name+" "+string(group.Cause))
			nodes[n.Name] = n
		}
	}
	want := []string{
		"roomy fits", "spanning fits", "fragmented noZoneHasRoom", "restricted noZoneHasRoom", "a-far-off noZoneHasRoom", "small nodeIsFull",
		"behind fingerprintDiffers", "replaced objectIsStale", "bare objectIsMissing", "cordoned ruledOut",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for text, part := range map[string]string{
		nodes["fragmented"].Detail:                                 "node-0 lacks 1 CPU; node-1 lacks 1 CPU",
		nodes["behind"].Detail:                                     "fingerprint lacks default/unseen",
		nodes["restricted"].Disagreement:                           "checks zones only under single-numa-node",
		explain.SpellRequests(nodes["fragmented"].LargestRequests): "cpu 2 instead of 3",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %q", part, text)
		}
	}
}

func TestOnlyAnAdmittedPodNeedsNoNode(t *testing.T) {
	for _, c := range []struct {
		node       string
		status     corev1.PodStatus
		state      string
		isAdmitted bool
	}{
		{"", corev1.PodStatus{Phase: corev1.PodPending}, "no scheduler has looked at it", false},
		{"worker", corev1.PodStatus{Phase: corev1.PodPending}, "has not answered yet", false},
		{"worker", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu"}, "was rejected", false},
		{"worker", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}, "was admitted on worker, and is Evicted", true},
	} {
		s, isAdmitted := OfAdmitted(&corev1.Pod{Spec: corev1.PodSpec{NodeName: c.node}, Status: c.status})
		if isAdmitted != c.isAdmitted || !strings.Contains(s.State, c.state) {
			t.Errorf("%+v gives %q, %t", c, s.State, isAdmitted)
		}
	}
}
