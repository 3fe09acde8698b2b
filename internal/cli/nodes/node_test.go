package nodes

import (
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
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

func TestAnotherExportersObject(t *testing.T) {
	var stored v1alpha2.NodeResourceTopology
	testfiles.Must(t, yaml.Unmarshal([]byte(foreignObject), &stored))
	node := summarize(&stored)
	if *node.LargestPod != (Fit{"node-10", 2, 1 << 30}) || len(node.Zones) != 3 || node.Zones[2].Name != "node-10" || node.Policy != "SingleNUMANodeContainerLevel" {
		t.Errorf("%+v, fits %+v", node, node.LargestPod)
	}

	finished := map[workload.Name]workload.Pod{{Name: "job"}: {Phase: corev1.PodSucceeded}}
	for _, c := range []struct {
		mode      fingerprint.InformerMode
		knowsPods bool
		want      Verdict
	}{{fingerprint.Dedicated, true, Differs}, {fingerprint.Shared, true, Matches}, {fingerprint.Shared, false, Unknown}} {
		if node.judge(fingerprint.Rule{InformerMode: c.mode}, finished, c.knowsPods); node.Fingerprint.Verdict != c.want {
			t.Errorf("%+v gives %+v", c, node.Fingerprint)
		}
	}
}
