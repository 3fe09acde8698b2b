package admission

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

func machine(zones, cpusPerZone int, policy node.TopologyPolicy, scope node.Scope) *Node {
	return New(nodetest.Inventory(zones, cpusPerZone, policy, scope))
}

var (
	devicesOn        = nodetest.DevicesOn
	listOf           = nodetest.ResourceList
	podOf            = nodetest.PodOf
	randomContainers = nodetest.RandomContainers
	randomPod        = nodetest.RandomPod
)

// edited changes the inventory of a node that nothing else uses.
func (n *Node) edited(edit func(*node.Inventory)) *Node {
	edit(n.Inventory)
	n.SetCPUs(n.CPUs)
	return New(n.Inventory)
}

// settle admits a pod under a name, if it fits.
func (n *Node) settle(name string, pod *node.Pod) bool {
	pod.Name = nodetest.Named(name)
	after, isAdmitted := n.With(pod)
	*n = *after
	return isAdmitted
}

// with settles pods, and names them from "p0" on.
func (n *Node) with(pods ...string) *Node {
	for _, pod := range pods {
		if !n.settle(fmt.Sprint("p", len(n.AssignedPods)), podOf(pod)) {
			panic("no room for " + pod)
		}
	}
	return n
}

func (n *Node) withFullCores() *Node {
	return n.withOptions(node.FullPCPUsOnlyOption)
}

func (n *Node) withOptions(options ...string) *Node {
	return New(nodetest.WithCPUOptions(n.Inventory, options...))
}

func (n *Node) ofSockets() *Node { return New(nodetest.WithSockets(n.Inventory)) }

// randomNode has any policy, scope, option and version, and some pods.
func randomNode(random *rand.Rand) *Node {
	n := New(nodetest.RandomInventory(random))
	for i := range random.IntN(8) {
		n.settle(fmt.Sprint(i), podOf(randomContainers(random)))
	}
	return n
}

// spell gives each outcome as its reason, or as each container's CPUs, memory zones and device zones.
func spell(answer Answer) string {
	var outcomes []string
	for _, placements := range answer.Placements {
		var containers []string
		for _, p := range placements {
			text := cpulist.Format(p.CPUs) + "@" + cpulist.Format(p.MemoryZones.IDs())
			for _, device := range p.Devices {
				text += " dev@" + cpulist.Format(device.Zones.IDs())
				if device.ByChance {
					text += "?"
				}
			}
			containers = append(containers, text)
		}
		outcomes = append(outcomes, strings.Join(containers, "; "))
	}
	for _, rejection := range answer.Rejections {
		outcomes = append(outcomes, string(rejection.Reason))
	}
	return strings.Join(outcomes, " | ")
}
