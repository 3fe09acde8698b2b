package doctor

import (
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const policyCheck Check = "topology policy"

func checkTopologyPolicy(policy node.Policy) Finding {
	const useSingleNUMANode = "Set topologyManagerPolicy: single-numa-node in the kubelet's configuration, and restart it."
	described := strings.TrimSuffix(fmt.Sprintf("%s, scope %s", policy.Topology, policy.Scope), ", scope ")
	switch policy.Topology {
	case node.SingleNUMANode:
		return policyCheck.ok(described)
	case node.BestEffort:
		return policyCheck.ok(described + ": the kubelet refuses no pod for its zones, so the scheduler does not filter this node")
	case node.Restricted:
		return policyCheck.ok(described + ": the scheduler filters only single-numa-node, so this kubelet may still refuse a pod")
	case node.TopologyNone:
		return policyCheck.fail("none, so the kubelet does not align pods with zones", useSingleNUMANode)
	}
	return policyCheck.fail("unknown, so the scheduler does not filter this node", "Make the kubelet's configuration readable, or set --topology-manager-policy and --topology-manager-scope.")
}
