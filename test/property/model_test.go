package property

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
)

// This file is the oracle: the kubelet's allocator and the scheduler's hash. It uses none of the product's code.

const (
	cpusPerZone    = 6
	memoryPerZone  = 16
	devicesPerZone = 3
	deviceName     = "example.com/nic"
	namespace      = "ns"
)

// stage is how far a pod's life has come. Its resources are its own from admitted to running.
type stage int

const (
	bound stage = iota
	admitted
	cpusListed
	wholeListed
	running
	released
	succeeded
	deleted
)

type pod struct {
	name       string
	stage      stage
	guaranteed bool
	// forced tells that its object is gone, whatever its stage.
	forced                          bool
	wantCPUs, initCPUs, wantDevices int
	wantMemory                      int64

	zone int
	// cpus begins with the app's. The rest are the init container's.
	cpus, devices []int
}

type model struct {
	random     *rand.Rand
	zones      int
	legacyList bool
	pods       []*pod
}

// amounts is one zone's free resources.
type amounts map[string]int64

func (p *pod) holds() bool { return p.stage >= admitted && p.stage <= running }

func (p *pod) inAPI() bool { return !p.forced && p.stage != deleted }

func (p *pod) phase() corev1.PodPhase {
	switch {
	case p.stage < running:
		return corev1.PodPending
	case p.stage < succeeded:
		return corev1.PodRunning
	}
	return corev1.PodSucceeded
}

func (p *pod) hashed() bool {
	return p.inAPI() && p.phase() != corev1.PodPending && (p.guaranteed || p.wantDevices > 0)
}

func (m *model) bindPod() {
	p := &pod{name: fmt.Sprintf("pod-%03d", len(m.pods)), guaranteed: m.random.IntN(4) > 0, wantDevices: m.random.IntN(5) / 3}
	if p.guaranteed {
		p.wantCPUs, p.initCPUs, p.wantMemory = m.random.IntN(3), 3*(m.random.IntN(5)/4), 1+m.random.Int64N(5)
	}
	m.pods = append(m.pods, p)
}

// advance takes a pod one stage on. One that fits no zone is deleted.
func (m *model) advance(p *pod) {
	if p.stage == bound && !m.allocate(p) {
		p.stage = deleted
	} else if p.stage != deleted {
		p.stage++
	}
}

func (m *model) allocate(p *pod) bool {
	for zone := range m.zones {
		cpus, devices, memory := m.free(zone, (*pod).holds)
		if need := max(p.wantCPUs, p.initCPUs); len(cpus) >= need && len(devices) >= p.wantDevices && memory >= p.wantMemory {
			p.zone, p.cpus, p.devices = zone, cpus[:need], devices[:p.wantDevices]
			return true
		}
	}
	return false
}

// free returns what a zone has beside the holdings of some pods. The first CPU of each zone is reserved.
func (m *model) free(zone int, counts func(*pod) bool) (cpus, devices []int, memory int64) {
	cpus, devices, memory = span(zone*cpusPerZone+1, cpusPerZone-1), span(zone*devicesPerZone, devicesPerZone), memoryPerZone
	for _, p := range m.pods {
		if counts(p) && p.zone == zone {
			cpus = slices.DeleteFunc(cpus, func(id int) bool { return slices.Contains(p.cpus, id) })
			devices = slices.DeleteFunc(devices, func(id int) bool { return slices.Contains(p.devices, id) })
			memory -= p.wantMemory
		}
	}
	return cpus, devices, memory
}

func (m *model) available(zone int, counts func(*pod) bool) amounts {
	cpus, devices, memory := m.free(zone, counts)
	return amounts{"cpu": int64(len(cpus)), "memory": memory, deviceName: int64(len(devices))}
}

func span(first, count int) (ids []int) {
	for i := range count {
		ids = append(ids, first+i)
	}
	return ids
}

// schedulersHash is what a scheduler in Dedicated mode computes from the API's Pods.
func (m *model) schedulersHash() string {
	var hashes []uint64
	for _, p := range m.pods {
		if p.hashed() {
			digest := xxhash.NewWithSeed(xxhash.Sum64String(namespace))
			_, _ = digest.WriteString(p.name)
			hashes = append(hashes, digest.Sum64())
		}
	}
	slices.Sort(hashes)
	var joined []byte
	for _, hash := range hashes {
		joined = binary.LittleEndian.AppendUint64(joined, hash)
	}
	return fmt.Sprintf("pfp0v001%016x", xxhash.Sum64(joined))
}
