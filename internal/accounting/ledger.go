package accounting

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
)

// maxZones is the width of the bit masks in which both the kubelet and the scheduler keep zones.
const maxZones = 64

// ledger keeps the books of one reading: first what the zones have, then what pods hold.
type ledger struct {
	machine     node.Machine
	verdict     vetting.Verdict
	allocatable node.Resources
	// accounts is indexed by zone id, and nil for an id that the machine lacks.
	accounts []map[corev1.ResourceName]*Resource
	// cpuZone and cpuTaken are indexed by CPU id.
	cpuZone  []int
	cpuTaken []bool
	blocks   []node.MemoryBlock
	// inUse is what live pods hold, and taken is that without the excluded pods'.
	inUse, taken []node.Device
	strays       map[ZoneDevice]bool
}

func newLedger(in Input) *ledger {
	l := &ledger{machine: in.Reading.Machine, verdict: in.Verdict, allocatable: in.Reading.Allocatable, strays: map[ZoneDevice]bool{}}
	for _, zone := range l.machine.Zones {
		if zone.ID < maxZones {
			l.openZone(zone)
		}
	}
	l.cpuTaken = make([]bool, len(l.cpuZone))
	for _, device := range in.Published {
		if l.isZone(device.Zone) {
			l.open(device.Zone, device.Resource)
		}
	}
	return l
}

func (l *ledger) openZone(zone node.Zone) {
	// The scheduler indexes arrays by id, and crashes on a gap.
	for len(l.accounts) < zone.ID {
		l.accounts = append(l.accounts, nil)
	}
	l.accounts = append(l.accounts, map[corev1.ResourceName]*Resource{})
	l.open(zone.ID, corev1.ResourceCPU).Capacity = int64(len(zone.CPUs))
	l.open(zone.ID, corev1.ResourceMemory).Capacity = zone.MemoryBytes
	for _, pool := range zone.HugePages {
		name := corev1.ResourceHugePagesPrefix + resource.NewQuantity(pool.PageBytes, resource.BinarySI).String()
		l.open(zone.ID, corev1.ResourceName(name)).Capacity = pool.PageBytes * pool.Count
	}
	for _, cpu := range zone.CPUs {
		for len(l.cpuZone) <= cpu {
			l.cpuZone = append(l.cpuZone, node.NoZone)
		}
		l.cpuZone[cpu] = zone.ID
	}
}

func (l *ledger) isZone(id int) bool {
	return id >= 0 && id < len(l.accounts) && l.accounts[id] != nil
}

// open returns a zone's account for a resource, which makes the zone list it.
func (l *ledger) open(zone int, name corev1.ResourceName) *Resource {
	if l.accounts[zone][name] == nil {
		l.accounts[zone][name] = &Resource{Name: name}
	}
	return l.accounts[zone][name]
}

// account returns nil unless the zone lists the resource.
func (l *ledger) account(zone int, name corev1.ResourceName) *Resource {
	if !l.isZone(zone) {
		return nil
	}
	return l.accounts[zone][name]
}

func (l *ledger) zoneOfCPU(cpu int) int {
	if cpu < 0 || cpu >= len(l.cpuZone) {
		return node.NoZone
	}
	return l.cpuZone[cpu]
}

func (l *ledger) charge(pod Pod) {
	// Pod-level memory includes every container's share.
	var podLevel []node.MemoryBlock
	for _, holding := range pod.Holdings {
		l.inUse = append(l.inUse, holding.Devices...)
		if pod.Excluded {
			continue
		}
		l.taken = append(l.taken, holding.Devices...)
		for _, cpu := range holding.CPUs {
			if l.zoneOfCPU(cpu) != node.NoZone {
				l.cpuTaken[cpu] = true
			}
		}
		for _, block := range holding.Memory {
			if !slices.ContainsFunc(podLevel, func(b node.MemoryBlock) bool { return b.Resource == block.Resource }) {
				l.blocks = append(l.blocks, block)
			}
		}
		if holding.Container == "" {
			podLevel = holding.Memory
		}
	}
}

// close settles the accounts and returns the zones.
func (l *ledger) close(excluded []corev1.ResourceName) []Zone {
	zones := make([]Zone, len(l.accounts))
	l.settleCPUs()
	l.settleMemory(zones)
	l.settleDevices()
	for _, real := range l.machine.Zones {
		if !l.isZone(real.ID) {
			continue
		}
		zone := &zones[real.ID]
		for i, other := range l.machine.Zones {
			if l.isZone(other.ID) {
				zone.Costs = append(zone.Costs, Cost{other.ID, real.Distances[i]})
			}
		}
		for name, account := range l.accounts[real.ID] {
			// With none of a resource in any zone, the scheduler rejects every pod that requests it.
			if l.verdict.CPUOff && name == corev1.ResourceCPU || l.verdict.MemoryOff && node.IsMemory(name) {
				account.Allocatable, account.Available = account.Capacity, account.Capacity
			}
			if !slices.Contains(excluded, name) {
				zone.Resources = append(zone.Resources, *account)
			}
		}
		slices.SortFunc(zone.Resources, func(a, b Resource) int { return CompareResources(a.Name, b.Name) })
	}
	return zones
}

// CompareResources orders resources as zones list them: cpu, memory, hugepages, devices.
func CompareResources(a, b corev1.ResourceName) int {
	rank := func(name corev1.ResourceName) int {
		return slices.Index([]bool{name == corev1.ResourceCPU, name == corev1.ResourceMemory, node.IsMemory(name), true}, true)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

func (l *ledger) settleCPUs() {
	for i, cpu := range l.allocatable.CPUs {
		account := l.account(l.zoneOfCPU(cpu), corev1.ResourceCPU)
		if account == nil || i > 0 && cpu == l.allocatable.CPUs[i-1] {
			continue
		}
		account.Allocatable++
		if !l.cpuTaken[cpu] {
			account.Available++
		}
	}
}

func (l *ledger) settleMemory(zones []Zone) {
	for _, block := range l.allocatable.Memory {
		l.spread(block, func(account *Resource, bytes int64) int64 {
			// The kubelet counts hugepages at its start only, so the pool may have shrunk since.
			added := min(bytes, account.Capacity-account.Allocatable)
			account.Allocatable += added
			account.Available += added
			return added
		})
	}
	// The kubelet does not tell how a block on several zones is split, but it fills them in order, after the single ones.
	slices.SortFunc(l.blocks, func(a, b node.MemoryBlock) int {
		return cmp.Or(cmp.Compare(len(a.Zones), len(b.Zones)), slices.Compare(a.Zones, b.Zones))
	})
	for _, block := range l.blocks {
		l.spread(block, func(account *Resource, bytes int64) int64 {
			charged := min(bytes, account.Available)
			account.Available -= charged
			return charged
		})
		for _, id := range block.Zones {
			if len(block.Zones) > 1 && l.isZone(id) {
				zones[id].MemoryGroup = block.Zones
			}
		}
	}
}

// spread offers a block to its zones in turn. book returns how much of the rest a zone took.
func (l *ledger) spread(block node.MemoryBlock, book func(account *Resource, bytes int64) int64) {
	rest := max(block.Bytes, 0)
	for _, zone := range block.Zones {
		if account := l.account(zone, block.Resource); account != nil && node.IsMemory(block.Resource) {
			rest -= book(account, rest)
		}
	}
}

func (l *ledger) settleDevices() {
	slices.SortFunc(l.inUse, node.CompareDevices)
	slices.SortFunc(l.taken, node.CompareDevices)
	for i, device := range l.allocatable.Devices {
		if account := l.countDevice(l.allocatable.Devices, i); account != nil {
			account.Allocatable++
			// A device on two zones is taken in both, whichever the holder's entry names.
			first, _ := slices.BinarySearchFunc(l.taken, node.Device{Resource: device.Resource, ID: device.ID, Zone: math.MinInt}, node.CompareDevices)
			if first == len(l.taken) || l.taken[first].ID != device.ID || l.taken[first].Resource != device.Resource {
				account.Available++
			}
		}
	}
	// An unhealthy device is known only through its holder.
	for i, device := range l.inUse {
		if _, healthy := slices.BinarySearchFunc(l.allocatable.Devices, device, node.CompareDevices); !healthy {
			l.countDevice(l.inUse, i)
		}
	}
}

// countDevice adds sorted[i] to its zone's capacity and returns the account, or nil for a repeat or a device in no zone.
func (l *ledger) countDevice(sorted []node.Device, i int) *Resource {
	device := sorted[i]
	if i > 0 && device == sorted[i-1] || device.Zone == node.NoZone || !node.IsExtended(device.Resource) {
		return nil
	}
	if !l.isZone(device.Zone) {
		l.strays[ZoneDevice{device.Zone, device.Resource}] = true
		return nil
	}
	account := l.open(device.Zone, device.Resource)
	account.Capacity++
	return account
}

func (l *ledger) warnings() []string {
	var warnings []string
	var beyond []int
	for _, zone := range l.machine.Zones {
		if zone.ID >= maxZones {
			beyond = append(beyond, zone.ID)
		}
	}
	if len(beyond) > 0 {
		warnings = append(warnings, fmt.Sprintf("zones %s are left out: neither the kubelet nor the scheduler can use an id of %d or above", cpulist.Format(beyond), maxZones))
	}
	for stray := range l.strays {
		warnings = append(warnings, fmt.Sprintf("devices of %s on zone %d are skipped: there is no such zone", stray.Resource, stray.Zone))
	}
	return warnings
}
