package admission

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// machine has zones of one socket, with cores of two CPUs, 8Gi, 1Gi of hugepages and two NICs. CPU 0 is reserved.
func machine(zones, cpusPerZone int, policy node.TopologyPolicy, scope node.Scope) *Node {
	inv := &node.Inventory{
		Policy:    node.Policy{Topology: policy, Scope: scope},
		Version:   34,
		Managers:  node.Managers{PinsCPUs: true, PinsMemory: true},
		Distances: make([]node.PerZone, zones),
	}
	for zone := range zones {
		inv.Distances[zone] = inv.NewPerZone()
		for range cpusPerZone {
			id := int32(len(inv.CPUs))
			inv.CPUs = append(inv.CPUs, node.CPU{ID: id, Core: id &^ 1, Socket: int32(zone), Zone: int32(zone), Reserved: id == 0})
		}
		inv.SetMemory(corev1.ResourceMemory, zone, 8*nodetest.Gi)
		inv.SetMemory("hugepages-2Mi", zone, nodetest.Gi)
		inv.Devices = append(inv.Devices, devicesOn(nodetest.NIC, 2, zone))
	}
	inv.Allocatable = node.RequestsOf(listOf(fmt.Sprintf("cpu=%d memory=%dGi hugepages-2Mi=%dGi nic=%d pods=250", len(inv.CPUs)-1, 8*zones, zones, 2*zones)))
	inv.SetCPUs(inv.CPUs)
	return New(inv)
}

func devicesOn(name corev1.ResourceName, count int64, zones ...int) node.DeviceStock {
	return node.DeviceStock{Resource: name, Zones: node.ZonesOf(zones...), Total: count, Healthy: count}
}

// edited changes the inventory of a node that nothing else uses.
func (n *Node) edited(edit func(*node.Inventory)) *Node {
	edit(n.Inventory)
	n.SetCPUs(n.CPUs)
	return New(n.Inventory)
}

func listOf(amounts string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(amounts) {
		name, amount, _ := strings.Cut(pair, "=")
		if name == "nic" || name == "dual" || name == "zoneless" {
			name = "example.com/" + name
		}
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// podOf reads containers such as "init cpu=2 memory=1Gi; cpu=1 memory=1Gi", and names them from "a" on.
// The pod is Guaranteed unless it starts with "burstable".
func podOf(containers string) *node.Pod {
	var pod corev1.Pod
	containers, isBurstable := strings.CutPrefix(containers, "burstable")
	if !isBurstable {
		pod.Status.QOSClass = corev1.PodQOSGuaranteed
	}
	for i, text := range strings.Split(containers, "; ") {
		text, isInit := strings.CutPrefix(text, "init")
		text, isSidecar := strings.CutPrefix(text, "sidecar")
		c := corev1.Container{Name: string(rune('a' + i)), Resources: corev1.ResourceRequirements{Requests: listOf(text)}}
		if isSidecar {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if isInit || isSidecar {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return new(node.TrimPod(&pod))
}

// settle makes a pod a tenant, if it fits.
func (n *Node) settle(name string, pod *node.Pod) bool {
	pod.Name = nodetest.Named(name)
	after, isAdmitted := n.With(pod)
	*n = *after
	return isAdmitted
}

// with settles pods, and names them from "p0" on.
func (n *Node) with(pods ...string) *Node {
	for _, pod := range pods {
		if !n.settle(fmt.Sprint("p", len(n.Tenants)), podOf(pod)) {
			panic("no room for " + pod)
		}
	}
	return n
}

func (n *Node) withFullCores() *Node {
	return n.withOptions(node.FullPCPUsOnlyOption)
}

func (n *Node) withOptions(options ...string) *Node {
	return n.edited(func(inv *node.Inventory) {
		inv.Policy.CPUOptions = map[string]string{}
		for _, option := range options {
			inv.Policy.CPUOptions[option] = "true"
		}
	})
}

// ofSockets puts the zones on sockets in pairs, gives each two cores an uncore cache, and turns the memory manager off.
func (n *Node) ofSockets() *Node {
	return n.edited(func(inv *node.Inventory) {
		inv.PinsMemory, inv.KnowsCaches = false, true
		for i, cpu := range inv.CPUs {
			inv.CPUs[i].Socket, inv.CPUs[i].Cache = cpu.Zone/2, cpu.ID/4
		}
	})
}

// randomNode has any policy, scope, option and version, and some pods.
func randomNode(random *rand.Rand) *Node {
	policies := []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.Restricted, node.BestEffort, node.TopologyNone}
	options := []string{node.FullPCPUsOnlyOption, node.AcrossZonesOption, node.AcrossCoresOption, node.AlignBySocketOption, node.AlignByCacheOption}
	n := machine(2+2*random.IntN(2), 8, policies[random.IntN(5)], []node.Scope{node.ContainerScope, node.PodScope}[random.IntN(2)]).ofSockets()
	n = n.withOptions(options[random.IntN(5)], options[random.IntN(5)]).edited(func(inv *node.Inventory) {
		inv.PinsMemory = random.IntN(2) == 0
		inv.Version = []node.KubeletVersion{0, 30, 34, 37}[random.IntN(4)]
	})
	for i := range random.IntN(8) {
		n.settle(fmt.Sprint(i), podOf(randomContainers(random)))
	}
	return n
}

func randomContainers(random *rand.Rand) string {
	var containers []string
	for _, role := range [][]string{{""}, {""}, {"", ""}, {"init ", ""}, {"init ", "sidecar ", "", ""}}[random.IntN(5)] {
		size := 1 + random.IntN(4)
		containers = append(containers, fmt.Sprintf("%scpu=%d memory=%dGi nic=%d", role, 1+random.IntN(3*size), 1+random.IntN(3*size), random.IntN(size+2)/2))
	}
	return strings.Join(containers, "; ")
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
