package ledger

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	// startsWithin is twice what a restarted kubelet was seen to need for a complete List.
	startsWithin = 4 * time.Second
	// offAfter is how long allocatable must lack a manager's resources for the manager to count as off.
	offAfter = 10 * time.Second
)

// kubelet follows the kubelet through its restarts, during which it answers OK with nothing allocatable.
type kubelet struct {
	// socketTime tells one run of the kubelet from the next. started is that time, unless it lay in the future.
	socketTime, started time.Time
	// startingAt is the last time at which it was known to be starting.
	startingAt  time.Time
	cpu, memory manager
	// awaitsAllocatable tells that this run of the kubelet has not been asked yet whether its managers are up.
	awaitsAllocatable bool
	// allocatable is the last complete reply, and deviceZones has its device names. hasReplied tells that there was one.
	allocatable node.Resources
	deviceZones []node.ZoneDevice
	hasReplied  bool
	// hasReported tells that some statement could be published.
	hasReported bool
}

// manager tells a CPU or memory manager that is off from one that is starting. Both report nothing allocatable.
type manager struct {
	off bool
	// silentSince is zero unless the manager reports nothing and is not known to be off.
	silentSince time.Time
	// hasWorked tells that it has reported resources although the configuration says that it is off, as a flag can cause.
	hasWorked bool
}

// observe takes an allocatable reply. The policy that the manager wrote into its state file beats the configuration.
func (m *manager) observe(now time.Time, reports, configuredOff, fileSaysOn, fileSaysOff bool) {
	switch {
	case reports:
		*m = manager{hasWorked: configuredOff}
	case fileSaysOn:
		m.off, m.silentSince = false, now
	case m.off, fileSaysOff, configuredOff && !m.hasWorked, m.isSilent() && now.Sub(m.silentSince) >= offAfter:
		m.off, m.silentSince = true, time.Time{}
	case !m.isSilent():
		m.silentSince = now
	}
}

func (m *manager) isSilent() bool { return !m.silentSince.IsZero() }

// restartSilence starts the wait of offAfter again.
func (m *manager) restartSilence(now time.Time) {
	if m.isSilent() {
		m.silentSince = now
	}
}

func (k *kubelet) managers() managers {
	return managers{k.cpu.off, k.memory.off, k.isSilent() || k.awaitsAllocatable}
}

func (k *kubelet) isSilent() bool { return k.cpu.isSilent() || k.memory.isSilent() }

func (k *kubelet) mayListTooLittle(now time.Time) bool { return now.Sub(k.startingAt) < startsWithin }

func (k *kubelet) observe(r *node.Reading) {
	if !r.KubeletStarted.Equal(k.socketTime) {
		k.socketTime, k.started, k.startingAt = r.KubeletStarted, r.KubeletStarted, r.KubeletStarted
		k.cpu.restartSilence(r.At)
		k.memory.restartSilence(r.At)
		k.awaitsAllocatable = true
	}
	if k.startingAt.After(r.At) {
		k.started, k.startingAt = r.At, r.At // The clock was set back.
	}
	if r.SkippedAllocatable {
		return
	}
	k.awaitsAllocatable = false
	cpuFile, memoryFile := r.State.IsCurrent(node.CPUFile), r.State.IsCurrent(node.MemoryFile)
	k.cpu.observe(r.At, len(r.Allocatable.CPUs) > 0, r.Policy.CPU == node.CPUNone,
		cpuFile && r.State.CPUPolicy == node.CPUStatic, cpuFile && r.State.CPUPolicy == node.CPUNone)
	k.memory.observe(r.At, len(r.Allocatable.Memory) > 0, r.Policy.Memory == node.MemoryNone,
		memoryFile && r.State.MemoryPolicy == node.MemoryStatic, memoryFile && r.State.MemoryPolicy == node.MemoryNone)
	if !k.isSilent() {
		k.allocatable, k.deviceZones, k.hasReplied = r.Allocatable, zonesOf(r.Allocatable.Devices), true
	} else if k.hasReplied {
		k.startingAt = r.At
	}
}

func (k *kubelet) report(s *Statement) {
	r := s.Reading
	s.Allocatable, s.CPUManagerOff, s.MemoryManagerOff = k.allocatable, k.cpu.off, k.memory.off
	if k.isSilent() || k.mayListTooLittle(r.At) {
		s.FollowUp.KubeletIsStarting = true
		s.FollowUp.ask(k.started)
	}
	// A manager's silence counts only beside a full List.
	if k.isSilent() && slices.ContainsFunc(s.Pods, func(pod Pod) bool {
		return pod.Doubt == Lost || pod.Doubt == NeverListed && !r.SkippedList && len(r.Listed) == 0
	}) {
		k.cpu.restartSilence(r.At)
		k.memory.restartSilence(r.At)
	}
	switch {
	case k.hasReported:
	case !k.hasReplied:
		s.Allocatable = r.Allocatable
		s.Incomplete = &Incomplete{ManagerSilent, "no CPUs or no memory are allocatable: the kubelet is starting, or that manager is off"}
	case r.SkippedList, !r.HasObjects && k.mayListTooLittle(r.At):
		s.Incomplete = &Incomplete{KubeletStarting, "the kubelet has just started and may not list every pod yet"}
	default:
		k.hasReported = true
	}
}
