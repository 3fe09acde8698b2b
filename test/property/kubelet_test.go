package property

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
)

// The first CPU of each zone is reserved.
const (
	cpusPerZone    = 8
	memoryPerZone  = 16
	devicesPerZone = 3
	deviceName     = "example.com/nic"
	namespace      = "ns"
)

type kubelet struct {
	dir   string
	zones int
	// listsFinished is the behaviour before 1.34, and newLayout that of the state files from 1.37 on.
	hasStateFiles, listsFinished, newLayout bool

	started   time.Time
	warmth    warmth
	admitting *pod
	written   map[string]string
}

// warmth is how far a restart has come.
type warmth int

const (
	ready warmth = iota
	down
	repliesEmpty
	podsEmptied
	somePodsListed
	devicesMissing
)

// distortion is how List shows one pod wrongly.
type distortion int

const (
	undistorted distortion = iota
	unlisted
	emptied
)

// amounts is one zone's free resources.
type amounts map[string]int64

func (w *world) allocate(p *pod) bool {
	for zone := range w.zones {
		cpus, devices, memory := w.free(zone, (*pod).holds)
		if need := max(p.wantCPUs, p.initCPUs); len(cpus) >= need && len(devices) >= p.wantDevices && memory >= p.wantMemory {
			p.zone, p.cpus, p.devices = zone, cpus[:need], devices[:p.wantDevices]
			return true
		}
	}
	return false
}

// free returns what a zone has beside the resources of some pods.
func (w *world) free(zone int, counts func(*pod) bool) (cpus, devices []int, memory int64) {
	cpus, devices, memory = span(zone*cpusPerZone+1, cpusPerZone-1), span(zone*devicesPerZone, devicesPerZone), memoryPerZone
	for _, p := range w.pods {
		if p.stage != unknown && p.zone == zone && counts(p) {
			cpus = slices.DeleteFunc(cpus, func(id int) bool { return slices.Contains(p.cpus, id) })
			devices = slices.DeleteFunc(devices, func(id int) bool { return slices.Contains(p.devices, id) })
			memory -= p.wantMemory
		}
	}
	return cpus, devices, memory
}

func (w *world) available(zone int, counts func(*pod) bool) amounts {
	cpus, devices, memory := w.free(zone, counts)
	return amounts{"cpu": int64(len(cpus)), "memory": max(0, memory), deviceName: int64(len(devices))}
}

func span(first, count int) (ids []int) {
	for i := range count {
		ids = append(ids, first+i)
	}
	return ids
}

// podResources is the kubelet's API, as the scanner sees it.
type podResources struct{ *world }

var errKubeletDown = errors.New("connection refused")

func (podResources) Close() error { return nil }

func (w podResources) Started() time.Time {
	w.Lock()
	defer w.Unlock()
	return w.started
}

func (w podResources) Allocatable(context.Context) (node.Resources, error) {
	w.Lock()
	defer w.Unlock()
	if w.countCall(); w.warmth == down {
		return node.Resources{}, errKubeletDown
	}
	reply := new(api.AllocatableResourcesResponse)
	for zone := range w.zones {
		cpus, devices, memory := w.free(zone, func(*pod) bool { return false })
		if w.warmth == ready || w.warmth >= somePodsListed {
			reply.CpuIds, reply.Memory = append(reply.CpuIds, cpuIDs(cpus)...), append(reply.Memory, memoryBlock(memory, zone)...)
		}
		if w.warmth == ready {
			reply.Devices = append(deviceEntries(devices, zone), reply.Devices...)
		}
	}
	return source.FromAllocatable(reply), nil
}

func (w podResources) List(context.Context) ([]node.PodResources, time.Time, error) {
	w.Lock()
	defer w.Unlock()
	if w.countCall(); w.warmth == down {
		return nil, time.Time{}, errKubeletDown
	}
	var reply []*api.PodResources
	for i, p := range w.pods {
		isKnown := p.stage != unknown && (!p.isReleased || w.listsFinished && p.inAPI)
		if isKnown && p.distortion != unlisted && w.warmth != repliesEmpty && (w.warmth != somePodsListed || i%2 == 0) {
			reply = append(reply, p.listEntry(p.distortion == emptied || w.warmth == podsEmptied))
		}
	}
	return source.FromList(reply), w.started, nil
}

func (p *pod) listEntry(isEmptied bool) *api.PodResources {
	app := &api.ContainerResources{Name: "app"}
	if !isEmptied && p.inOtherFiles && p.stage >= hasDevices {
		app.Devices = deviceEntries(p.devices, p.zone)
	}
	if !isEmptied && p.inCPUFile {
		app.CpuIds = cpuIDs(p.cpus[:p.wantCPUs])
	}
	if !isEmptied && p.inOtherFiles && p.stage == admitted && p.pinsMemory() {
		app.Memory = memoryBlock(p.wantMemory, p.zone)
	}
	return &api.PodResources{Namespace: namespace, Name: p.name, Containers: []*api.ContainerResources{app}}
}

// cpuIDs gives them in descending order, since the kubelet's order is arbitrary.
func cpuIDs(cpus []int) (ids []int64) {
	for _, cpu := range slices.Backward(cpus) {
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
