package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// An older exporter's object: the policy in the deprecated field, and the fingerprint in the annotation alone.
const foreignObject = `
metadata: {name: old, annotations: {topology.node.k8s.io/fingerprint: pfp0v001ef46db3751d8e999}}
topologyPolicies: [SingleNUMANodeContainerLevel]
zones:
- {name: node-10, type: Node, resources: [{name: memory, available: 1Gi}, {name: cpu, available: 2500m}]}
- {name: node-9, type: Node, resources: [{name: cpu, available: 8}, {name: memory, available: 0}]}
- {name: node-2, type: Node, resources: [{name: cpu, available: 6}, {name: memory, available: 1Gi}], attributes: [{name: memoryGroup, value: 2-3}]}
- {name: socket-0, type: Socket, resources: [{name: cpu, available: 16}, {name: memory, available: 1Gi}]}
`

func memberOf(t *testing.T, object string) *cluster.NodeInfo {
	t.Helper()
	var stored v1alpha2.NodeResourceTopology
	testfiles.Must(t, yaml.Unmarshal([]byte(object), &stored))
	return &cluster.NodeInfo{Name: "worker", Object: nrt.Read(&stored)}
}

func describeIn(c *cluster.Cluster, m *cluster.NodeInfo, rule fingerprint.Rule) Node {
	source := &cluster.Source{Cluster: c}
	return describe(source, source.Inspector(rule, time.Now()), m, rule)
}

func TestAnotherExportersObject(t *testing.T) {
	member := memberOf(t, foreignObject)
	summary := describeIn(cluster.New(), member, fingerprint.Rule{})
	if *summary.LargestPod != (Fit{"node-10", 2, 1 << 30}) || len(summary.Zones) != 3 || summary.Zones[2].Name != "node-10" || summary.Policy != "SingleNUMANodeContainerLevel" {
		t.Errorf("%+v, fits %+v", summary, summary.LargestPod)
	}

	member.Pods = []*cluster.Pod{{Pod: node.Pod{Phase: corev1.PodSucceeded}}}
	for _, c := range []struct {
		mode      fingerprint.InformerMode
		knowsPods bool
		want      cluster.Match
	}{{fingerprint.Dedicated, true, cluster.Differs}, {fingerprint.Shared, true, cluster.Matches}, {fingerprint.Shared, false, cluster.Unknown}} {
		if got := describeIn(&cluster.Cluster{HidesPods: !c.knowsPods}, member, fingerprint.Rule{InformerMode: c.mode}).Fingerprint; got.Match != c.want {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}

func TestLargestPodIsWholeCoresWithinTheNodesAllocatable(t *testing.T) {
	member := memberOf(t, `
attributes: [{name: cpuManagerOptionFullPcpusOnly, value: "true"}, {name: threadsPerCore, value: "2"}]
zones: [{name: node-0, type: Node, resources: [{name: cpu, capacity: 12, allocatable: 11, available: 10}, {name: memory, allocatable: 8Gi, available: 8Gi}]}]`)
	member.Node = &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("11"), "memory": resource.MustParse("8Gi")}}}
	if got := *describeIn(cluster.New(), member, fingerprint.Rule{}).LargestPod; got != (Fit{"node-0", 10, 8 << 30}) {
		t.Error(got)
	}
	shared := []node.Container{{Role: node.App, MilliCPU: 3500, MemoryBytes: 1 << 30}}
	member = &cluster.NodeInfo{Object: member.Object, Node: member.Node}
	member.Pods = []*cluster.Pod{{Pod: node.Pod{Phase: corev1.PodPending, Containers: shared}}, {Pod: node.Pod{Phase: corev1.PodFailed, Containers: shared}}}
	if got := *describeIn(cluster.New(), member, fingerprint.Rule{}).LargestPod; got != (Fit{"node-0", 6, 7 << 30}) {
		t.Error(got)
	}
}

func TestZonesWithoutCPUsAreFolded(t *testing.T) {
	object := "zones:\n"
	for id := range 34 {
		object += fmt.Sprintf("- {name: node-%d, type: Node, resources: [{name: cpu, capacity: %d}, {name: memory, allocatable: %[3]dGi, available: %[3]dGi}]}\n", id, 8*max(0, 2-id), max(0, 4-id))
	}
	var out strings.Builder
	member := memberOf(t, object)
	member.Node = new(corev1.Node)
	screen.Screen{Out: &out}.Table(nil, Rows([]Node{describeIn(cluster.New(), member, fingerprint.Rule{})}))
	if lines := strings.Split(out.String(), "\n"); len(lines) != 4 || strings.Join(strings.Fields(lines[2]), " ") != "worker node-2..33 - 3Gi/3Gi (32 zones without CPUs)" {
		t.Error(&out)
	}
}
