package nodecheck

import (
	"context"
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	policyCheck Check = "topology policy"
	cpuCheck    Check = "CPU manager"
	memoryCheck Check = "memory manager"
)

func (e *examination) checkPolicies(ctx context.Context) []Result {
	policy, err := e.collector.Policy(ctx)
	cpuOff, memoryOff := policy.CPU == node.CPUNone, policy.Memory == node.MemoryNone
	// What the kubelet reports overrides what its file says, since a flag can turn a manager on or off.
	if e.snapshot != nil {
		cpuOff, memoryOff = e.snapshot.History.CPUOff, e.snapshot.History.MemoryOff
	}
	return []Result{
		e.checkConfig(policy, err),
		e.checkTopologyPolicy(policy),
		e.checkManager(cpuCheck, cpuOff, "cpuManagerPolicy: static and reservedSystemCPUs", node.CPUFile),
		e.checkManager(memoryCheck, memoryOff, "memoryManagerPolicy: Static and reservedMemory", node.MemoryFile),
	}
}

func (e *examination) checkManager(check Check, off bool, settings string, state node.StateFile) Result {
	remedy := fmt.Sprintf("Drain the node, set %s in the kubelet's configuration, remove %s and restart it.", settings, state)
	switch {
	case off && !e.Scheduler.NeedsEveryResource():
		return check.warn("off: the resource is left out of the object, and is not aligned with a pod's devices", remedy)
	case off:
		return check.fail("off: nothing is pinned, so all is published as free and the numbers do not move", remedy)
	case e.snapshot == nil || e.snapshot.History.Incomplete != nil:
		return check.skip("needs a reading")
	}
	return check.ok("on")
}

// checkTopologyPolicy tells whether the configured scheduler can make use of the policy.
func (e *examination) checkTopologyPolicy(policy node.Policy) Result {
	scheduler := e.Scheduler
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
		remedy := fmt.Sprintf("Set topologyManagerPolicy: %s in the kubelet's configuration, and restart it.", scheduler.Recommends())
		return policyCheck.fail("none, so the kubelet does not align pods with zones", remedy+e.restartCost(scheduler.Recommends()))
	}
	return policyCheck.fail("unknown, so the scheduler does not filter this node",
		"Make the kubelet's configuration readable, or set --topology-manager-policy and --topology-manager-scope.")
}
