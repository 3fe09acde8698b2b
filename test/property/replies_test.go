package property

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
)

// distortion is how the kubelet's replies differ from the truth.
type distortion struct {
	started time.Time
	// unlisted pods are missing from List, and stripped ones are there with no resources.
	unlisted, stripped    []*pod
	noManagers, noDevices bool
}

// read returns what a scan finds. The order of everything in the replies comes from shuffle.
func (m *model) read(d distortion, shuffle *rand.Rand) *node.Reading {
	r := &node.Reading{
		At: time.Now(), KubeletStarted: d.started, HasObjects: true,
		Policy: node.Policy{Topology: node.SingleNUMANode, CPU: node.CPUStatic, Memory: node.MemoryStatic},
		State:  node.State{Read: []node.StateFile{node.CPUFile}, Pods: map[types.UID][]node.ContainerResources{}},
	}
	allocatable := new(api.AllocatableResourcesResponse)
	for zone := range m.zones {
		r.Machine.Zones = append(r.Machine.Zones, node.Zone{
			ID: zone, CPUs: span(zone*cpusPerZone, cpusPerZone), MemoryBytes: memoryPerZone + 1, Distances: make([]int64, m.zones),
		})
		cpus, devices, memory := m.free(zone, func(*pod) bool { return false })
		if !d.noManagers {
			allocatable.CpuIds = shuffled(shuffle, append(allocatable.CpuIds, cpuIDs(cpus)...))
			allocatable.Memory = shuffled(shuffle, append(allocatable.Memory, memoryBlock(memory, zone)...))
		}
		if !d.noDevices {
			allocatable.Devices = shuffled(shuffle, append(allocatable.Devices, deviceEntries(devices, zone)...))
		}
	}
	var list []*api.PodResources
	for _, p := range m.pods {
		if p.inAPI() {
			r.Objects = append(r.Objects, p.object())
		}
		// Entries linger after the pod's end.
		if p.initCPUs > 0 && p.stage >= admitted {
			r.State.Pods[types.UID(p.name)] = []node.ContainerResources{{Name: "init", Resources: node.Resources{CPUs: p.cpus}}}
		}
		if stale := m.legacyList && (p.stage == released || p.stage == succeeded); (p.holds() || stale) && !slices.Contains(d.unlisted, p) {
			list = append(list, p.listEntry(slices.Contains(d.stripped, p), shuffle))
		}
	}
	r.Listed, r.Allocatable = source.FromList(shuffled(shuffle, list)), source.FromAllocatable(allocatable)
	return r
}

func (p *pod) object() node.Pod {
	app := node.Container{Name: "app", Role: node.App, MilliCPU: max(500, 1000*int64(p.wantCPUs)), MemoryBytes: p.wantMemory}
	if p.wantDevices > 0 {
		app.Extended = []node.Request{{Name: deviceName, Count: int64(p.wantDevices)}}
	}
	object := node.Pod{
		Name: node.PodName{Namespace: namespace, Name: p.name}, UID: types.UID(p.name), Phase: p.phase(), Guaranteed: p.guaranteed,
		Containers: []node.Container{app},
	}
	if p.initCPUs > 0 {
		object.Containers = append(object.Containers, node.Container{Name: "init", Role: node.Init, MilliCPU: 1000 * int64(p.initCPUs)})
	}
	return object
}

func (p *pod) listEntry(stripped bool, shuffle *rand.Rand) *api.PodResources {
	app := &api.ContainerResources{Name: "app"}
	if p.stage >= cpusListed && !stripped {
		app.CpuIds, app.Devices = shuffled(shuffle, cpuIDs(p.cpus[:p.wantCPUs])), deviceEntries(p.devices, p.zone)
	}
	if p.stage >= wholeListed && !stripped && p.guaranteed {
		app.Memory = memoryBlock(p.wantMemory, p.zone)
	}
	return &api.PodResources{Namespace: namespace, Name: p.name, Containers: []*api.ContainerResources{app}}
}

func cpuIDs(cpus []int) (ids []int64) {
	for _, cpu := range cpus {
		ids = append(ids, int64(cpu))
	}
	return ids
}

func topology(zone int) *api.TopologyInfo {
	return &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(zone)}}}
}

func memoryBlock(bytes int64, zone int) []*api.ContainerMemory {
	return []*api.ContainerMemory{{MemoryType: "memory", Size: uint64(bytes), Topology: topology(zone)}}
}

func deviceEntries(devices []int, zone int) (entries []*api.ContainerDevices) {
	for _, id := range devices {
		entries = append(entries, &api.ContainerDevices{ResourceName: deviceName, DeviceIds: []string{strconv.Itoa(id)}, Topology: topology(zone)})
	}
	return entries
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
