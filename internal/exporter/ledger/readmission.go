package ledger

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// readmission follows a running pod through a restart of the kubelet whose state files were deleted.
//
// The new kubelet allocates to every pod anew, in an order of its own. A pod that it has admitted again can then have
// the very CPUs that a waiting pod is still charged for, and the CPUs that the waiting pod is about to get look free.
// So the fingerprint must not match until each pod has been admitted again.
type readmission struct {
	// entries is the pod's part of the state files in the last reading.
	entries []node.ContainerResources
	// awaited is its part before the files lost it. It is nil unless the pod waits to be admitted again.
	awaited []node.ContainerResources
}

func (m *readmission) isAwaited() bool { return m.awaited != nil }

// observe takes the pod's entries in the state files, and its entry in List, which may be nil.
func (m *readmission) observe(
	r *node.Reading, k *kubelet, knownSince time.Time, entries []node.ContainerResources, listed *node.PodResources,
) {
	isStarting := k.isRestoring || k.managersAreStarting() || k.mayListTooLittle(r.At)
	isRestart := k.isRestoring || isStarting && knownSince.Before(k.started)
	if isRestart && !m.isAwaited() && !eachIsIn(m.entries, entries, isSameAllocation) {
		m.awaited = m.entries
	}
	m.entries = entries
	// Only List can end the wait, since the pod is charged for the memory that List last showed.
	if r.SkippedList || listed == nil {
		return
	}
	// A pod that is listed after the start may rightly hold less than before, if a manager was turned off.
	if !isStarting || listed.Holds() && eachIsIn(m.awaited, entries, hasSameKinds) {
		m.awaited = nil
	}
}

// eachIsIn tells whether every container of the older entries passes a test against its newer entry.
func eachIsIn(older, newer []node.ContainerResources, test func(older, newer node.Resources) bool) bool {
	hasMemory := slices.ContainsFunc(newer, func(c node.ContainerResources) bool { return len(c.Memory) > 0 })
	return !slices.ContainsFunc(older, func(c node.ContainerResources) bool {
		now := node.HeldBy(newer, c.Name)
		// The memory manager drops an init container's entry when the app starts, and keeps the app's.
		if hasMemory && len(now.Memory) == 0 {
			c.Memory = nil
		}
		return !test(c.Resources, now)
	})
}

func hasSameKinds(older, newer node.Resources) bool {
	return newer.OrElse(older).Kinds() == newer.Kinds()
}

func isSameAllocation(older, newer node.Resources) bool {
	isOnSameZones := func(a, b node.MemoryBlock) bool { return slices.Equal(a.Zones, b.Zones) }
	return (len(older.CPUs) == 0 || slices.Equal(older.CPUs, newer.CPUs)) &&
		(len(older.Memory) == 0 || slices.EqualFunc(older.Memory, newer.Memory, isOnSameZones)) &&
		newer.Devices.Union(older.Devices).Compare(newer.Devices) == 0
}
