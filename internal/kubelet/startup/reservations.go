package startup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const (
	memorySignal   = "memory.available"
	defaultMaxPods = 110
)

var (
	reservable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, "pid"}
	signals    = []string{
		memorySignal, "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
		"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
	}
	defaultEvictionHard = map[string]string{
		memorySignal: "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%",
	}
)

func (c *check) checkReservations() {
	before := len(c.Obstacles)
	c.checkReservedList(kubeReservedKey, c.next.kubeReserved)
	c.checkReservedList(systemReservedKey, c.next.systemReserved)
	c.checkThresholds()
	c.checkReservedCPUList()
	c.checkReservedMemoryList()
	if c.next.maxPods < 0 || c.next.podsPerCore < 0 {
		c.refuse("maxPods and podsPerCore must not be negative")
	}
	// The sums mean nothing unless their parts are valid.
	if len(c.Obstacles) == before {
		c.checkCPUSum()
		c.checkMemorySum()
	}
}

func (c *check) checkReservedList(key string, list map[corev1.ResourceName]string) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount, err := parseQuantity(list[name])
		switch {
		case !slices.Contains(reservable, name):
			c.refuse("%s has %.80q, and can reserve only cpu, memory, ephemeral-storage and pid", key, name)
		case name == corev1.ResourceCPU && c.next.reservedCPUs != "":
			// The kubelet replaces this value before it parses it.
		case err != nil || amount.Sign() < 0:
			c.refuse("%s.%s is %.40q, and must be a quantity that is not negative", key, name, list[name])
		}
	}
}

// parseQuantity refuses an exponent of three digits or more, since the library would work out every digit of the number.
func parseQuantity(text string) (resource.Quantity, error) {
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(strings.TrimLeft(exponent, "+-0")) > 2 {
		return resource.Quantity{}, resource.ErrFormatWrong
	}
	return resource.ParseQuantity(text)
}

// quantity decodes from a JSON string or number, by way of parseQuantity.
type quantity struct{ resource.Quantity }

func (q *quantity) UnmarshalJSON(value []byte) (err error) {
	q.Quantity, err = parseQuantity(strings.Trim(string(value), `" `))
	return err
}

func (c *check) checkThresholds() {
	for _, signal := range slices.Sorted(maps.Keys(c.next.evictionHard)) {
		value := c.next.evictionHard[signal]
		if !slices.Contains(signals, signal) {
			c.refuse("%s has the unknown signal %.80q", evictionHardKey, signal)
		} else if _, isValid := threshold(value, 0); !isValid {
			c.refuse("%s.%s is %.40q, and must be a quantity above zero or a percentage", evictionHardKey, signal, value)
		}
	}
}

// threshold returns the amount that an eviction threshold stands for, of some capacity.
func threshold(value string, capacity int64) (amount int64, isValid bool) {
	if value == "0%" || value == "100%" {
		// The kubelet takes both to turn the signal off.
		return 0, true
	}
	if digits, isPercentage := strings.CutSuffix(value, "%"); isPercentage {
		percent, err := strconv.ParseFloat(digits, 32)
		// The kubelet keeps the share in 32 bits, and reservedMemory has to match its result to the byte.
		return int64(float64(capacity) * float64(float32(percent)/100)), err == nil && 0 <= percent && percent <= 100
	}
	parsed, err := parseQuantity(value)
	return bytesOf(parsed), err == nil && parsed.Sign() > 0
}

// bytesOf caps a quantity, so that sums cannot overflow.
func bytesOf(amount resource.Quantity) int64 {
	if amount.CmpInt64(node.MaxAmount) > 0 {
		return node.MaxAmount
	}
	return amount.Value()
}

func (c Config) evictionBytes(machine node.Machine) (int64, bool) {
	return threshold(cmp.Or(c.evictionHard[memorySignal], "0%"), memoryOf(machine))
}

func (c *check) checkReservedCPUList() {
	if c.next.reservedCPUs == "" {
		return
	}
	if _, err := cpulist.Parse(c.next.reservedCPUs); err != nil {
		c.refuse("%s: %v", reservedCPUsKey, err)
	} else if c.next.kubeCgroup != "" || c.next.systemCgroup != "" {
		c.refuse("%s cannot be set together with kubeReservedCgroup or systemReservedCgroup", reservedCPUsKey)
	}
}

func (c *check) checkReservedCPUsAreOnline() {
	if online := onlineCPUs(c.machine); !c.next.namedCPUs().IsSubsetOf(online) {
		c.refuse("%s is %.80s, and only the CPUs %s are online", reservedCPUsKey, c.next.reservedCPUs, online)
	}
}

// namedCPUs returns reservedSystemCPUs. It is empty for a list that does not parse, which checkReservedCPUList refuses.
func (c Config) namedCPUs() cpuset.CPUSet {
	cpus, _ := cpulist.Parse(c.reservedCPUs)
	return cpuset.New(cpus...)
}

func (c *check) checkReservedMemoryList() {
	seen := map[string]bool{}
	for _, reservation := range c.next.reservedMemory {
		for _, name := range slices.Sorted(maps.Keys(reservation.Limits)) {
			entry := fmt.Sprintf("%.80s on zone %d", name, reservation.Zone)
			amount := reservation.Limits[name]
			switch {
			case !node.IsMemory(name):
				c.refuse("%s has %s, and takes only memory and hugepages", reservedMemoryKey, entry)
			case amount.Sign() <= 0:
				c.refuse("%s has no %s: leave that entry out", reservedMemoryKey, entry)
			case seen[entry]:
				c.refuse("%s has %s twice", reservedMemoryKey, entry)
			}
			seen[entry] = true
		}
	}
}

// reserved returns what kubeReserved and systemReserved have of a resource together.
func (c Config) reserved(name corev1.ResourceName) (sum resource.Quantity) {
	for _, list := range []map[corev1.ResourceName]string{c.kubeReserved, c.systemReserved} {
		if amount, err := parseQuantity(list[name]); err == nil {
			sum.Add(amount)
		}
	}
	return sum
}

// reservedMilliCPU lets reservedSystemCPUs replace the amounts of kubeReserved and systemReserved, as the kubelet does.
func (c Config) reservedMilliCPU() int64 {
	if cpus := c.namedCPUs(); !cpus.IsEmpty() {
		return int64(cpus.Size()) * node.MilliPerCPU
	}
	sum := c.reserved(corev1.ResourceCPU)
	if sum.CmpInt64(cpulist.MaxID) > 0 {
		return cpulist.MaxID * node.MilliPerCPU
	}
	return sum.MilliValue()
}

// reservedBytes is the memory that the kubelet keeps out of the Node's allocatable.
func (c Config) reservedBytes(machine node.Machine) int64 {
	eviction, _ := c.evictionBytes(machine)
	return bytesOf(c.reserved(corev1.ResourceMemory)) + eviction
}

// reservedOn returns what reservedMemory has of a resource on a zone.
func (c Config) reservedOn(zone int, name corev1.ResourceName) (bytes int64) {
	for _, reservation := range c.reservedMemory {
		if int(reservation.Zone) == zone {
			bytes += bytesOf(reservation.Limits[name].Quantity)
		}
	}
	return bytes
}

func (c *check) checkCPUSum() {
	reserved, online := c.next.reservedMilliCPU(), int64(onlineCPUs(c.machine).Size())
	switch {
	case reserved > online*node.MilliPerCPU && c.next.reservedCPUs == "":
		c.refuse("%s and %s reserve %dm of CPU, and the machine has %d CPUs", kubeReservedKey, systemReservedKey, reserved, online)
	case reserved == 0 && c.next.Policy.CPU == node.CPUStatic:
		c.lacks(cpuPolicyKey + " static needs " + reservedCPUsKey + ", or some cpu in " + kubeReservedKey + " or " + systemReservedKey)
	}
}

func (c *check) checkMemorySum() {
	const parts = kubeReservedKey + ", " + systemReservedKey + " and " + evictionHardKey
	reserved := c.next.reservedBytes(c.machine)
	if total := memoryOf(c.machine); reserved > total {
		c.refuse("%s reserve %s of memory, and the machine has %s", parts, exactly(reserved), exactly(total))
		return
	}
	if c.next.Policy.Memory != node.MemoryStatic {
		return
	}
	var onZones int64
	for _, zone := range c.machine.Zones {
		onZones += c.next.reservedOn(zone.ID, corev1.ResourceMemory)
	}
	for _, reservation := range c.next.reservedMemory {
		if !slices.ContainsFunc(c.machine.Zones, func(zone node.Zone) bool { return zone.ID == int(reservation.Zone) }) {
			c.refuse("%s has zone %d, which the machine does not have", reservedMemoryKey, reservation.Zone)
			return
		}
		for _, name := range slices.Sorted(maps.Keys(reservation.Limits)) {
			if name != corev1.ResourceMemory {
				c.refuse("%s has %s, which must equal what %s reserve of it, and they cannot reserve any", reservedMemoryKey, name, parts)
			}
		}
	}
	switch {
	case c.next.known == knowsPolicy && onZones+reserved > 0:
		c.cannotJudge("whether %s equals the memory in %s, since only part of the configuration is known", reservedMemoryKey, parts)
	case onZones == 0:
		c.lacks(memoryPolicyKey + " Static needs " + reservedMemoryKey)
	case onZones != reserved:
		c.refuse("%s adds up to %s, and must equal the memory in %s, which is %s", reservedMemoryKey, exactly(onZones),
			parts, exactly(reserved))
	}
}

// exactly spells bytes without rounding, since the kubelet compares them to the byte.
func exactly(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }

// Allocatable returns the Node's allocatable CPU, memory and pods under next, for each that a change to running lowers
// or may lower.
func Allocatable(machine node.Machine, running, next Config) (amounts []node.Request) {
	if reserved := next.reservedMilliCPU(); reserved > running.reservedMilliCPU() {
		capacity := int64(onlineCPUs(machine).Size()) * node.MilliPerCPU
		amounts = append(amounts, node.Request{Name: corev1.ResourceCPU, Count: capacity - reserved})
	}
	if reserved := next.reservedBytes(machine); reserved > running.reservedBytes(machine) {
		capacity := memoryOf(machine)
		for _, zone := range machine.Zones {
			capacity -= hugePageBytes(zone)
		}
		amounts = append(amounts, node.Request{Name: corev1.ResourceMemory, Count: capacity - reserved})
	}
	if limit := next.podLimit(machine); limit < running.podLimit(machine) || running.known == knowsPolicy && next.maxPods != 0 {
		amounts = append(amounts, node.Request{Name: corev1.ResourcePods, Count: limit})
	}
	return amounts
}

func (c Config) podLimit(machine node.Machine) int64 {
	limit := int64(cmp.Or(c.maxPods, defaultMaxPods))
	if c.podsPerCore > 0 {
		return min(limit, int64(c.podsPerCore)*int64(onlineCPUs(machine).Size()))
	}
	return limit
}

func onlineCPUs(machine node.Machine) cpuset.CPUSet {
	var cpus []int
	for _, zone := range machine.Zones {
		cpus = append(cpus, zone.CPUs...)
	}
	return cpuset.New(cpus...)
}

func memoryOf(machine node.Machine) (bytes int64) {
	for _, zone := range machine.Zones {
		bytes += zone.MemoryBytes
	}
	return bytes
}

func hugePageBytes(zone node.Zone) (bytes int64) {
	for _, pool := range zone.HugePages {
		bytes += pool.PageBytes * pool.Count
	}
	return bytes
}
