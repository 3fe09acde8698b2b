package nodes

import (
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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

func TestAnotherExportersObject(t *testing.T) {
	var stored v1alpha2.NodeResourceTopology
	testfiles.Must(t, yaml.Unmarshal([]byte(foreignObject), &stored))
	summary := summarize(&stored)
	if *summary.LargestPod != (Fit{"node-10", 2, 1 << 30}) || len(summary.Zones) != 3 || summary.Zones[2].Name != "node-10" || summary.Policy != "SingleNUMANodeContainerLevel" {
		t.Errorf("%+v, fits %+v", summary, summary.LargestPod)
	}

	finished := map[node.PodName]node.Pod{{Name: "job"}: {Phase: corev1.PodSucceeded}}
	for _, c := range []struct {
		mode      fingerprint.InformerMode
		knowsPods bool
		want      Verdict
	}{{fingerprint.Dedicated, true, Differs}, {fingerprint.Shared, true, Matches}, {fingerprint.Shared, false, Unknown}} {
		if summary.judge(fingerprint.Rule{InformerMode: c.mode}, finished, c.knowsPods); summary.Fingerprint.Verdict != c.want {
			t.Errorf("%+v gives %+v", c, summary.Fingerprint)
		}
	}
}
