package startup

import (
	"cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// checkState compares the managers' state files with the machine and the configuration.
func (c *check) checkState() {
	state, running, next := c.report.Reading.State, c.running.Policy, c.next.Policy
	if policyIn(c, node.CPUFile, cpuPolicyKey, state.CPUPolicy, running.CPU, next.CPU) == node.CPUStatic {
		c.checkCPUState()
	}
	if policyIn(c, node.MemoryFile, memoryPolicyKey, state.MemoryPolicy, running.Memory, next.Memory) == node.MemoryStatic {
		c.checkMemoryState()
	}
}

// policyIn returns the policy that a manager would start with, or "" if its state file is for another.
func policyIn[T ~string](c *check, file node.StateFile, key string, recorded, running, next T) T {
	recorded = cmp.Or(recorded, running, next)
	// If the key is unchanged and still differs from the state file, then a flag that was not seen overrides it.
	if next != running && next != recorded {
		c.refuseState(file, "is for another "+key)
		return ""
	}
	return recorded
}

func (c *check) refuseState(file node.StateFile, mismatch string) {
	c.refuse("its %s %s; drain the node, and remove that file", file, mismatch)
}
