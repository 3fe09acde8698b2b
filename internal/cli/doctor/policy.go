package doctor

import (
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const policyCheck Check = "topology policy"

// checkTopologyPolicy judges the policy by what the scheduler makes of it.
func checkTopologyPolicy(policy node.Policy, scheduler consumer.Scheduler) Finding {
	described := strings.TrimSuffix(fmt.Sprintf("%s, scope %s", policy.Topology, policy.Scope), ", scope ")
	switch {
	case scheduler.FiltersOn(policy.Topology):
		return policyCheck.ok(described)
	case policy.Topology == scheduler.Recommends():
		return policyCheck.ok(described + ", as the scheduler recommends: it prefers a node where the pod fits on few zones")
	case policy.Topology == node.BestEffort:
		return policyCheck.ok(described + ": the kubelet refuses no pod for its zones, so the scheduler does not filter this node")
	case policy.Topology == node.Restricted:
		return policyCheck.ok(described + ": the scheduler filters only single-numa-node, so this kubelet may still refuse a pod")
	case policy.Topology == node.TopologyNone:
		return policyCheck.fail("none, so the kubelet does not align pods with zones", fmt.Sprintf("Set topologyManagerPolicy: %s in the kubelet's configuration, and restart it.", scheduler.Recommends()))
	}
	return policyCheck.fail("unknown, so the scheduler does not filter this node", "Make the kubelet's configuration readable, or set --topology-manager-policy and --topology-manager-scope.")
}
