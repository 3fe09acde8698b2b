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
	// socketTime is when the kubelet made its socket, which tells one run from the next. started is the same time,
	// unless that lay in the future.
	socketTime, started time.Time
	// startingAt is the last time at which it was known to be starting.
	startingAt  time.Time
	cpu, memory manager
	// awaitsAllocatable tells that this run of the kubelet has not been asked yet whether its managers are up.
	awaitsAllocatable bool
	// isRestoring lasts from the kubelet's end until its successor has the API server's pods. Until then the successor
	// frees nothing of what its state files hold.
	isRestoring bool
	// allocatable is the last complete reply. hasReplied tells that there was one.
	allocatable node.Resources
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

// observe takes what one allocatable reply says of the manager. The policy that the manager wrote into its state file
// counts for more than the configuration, which a flag can override.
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

func (k *kubelet) managers() node.Managers {
	return node.Managers{PinsCPUs: !k.cpu.off, PinsMemory: !k.memory.off}
}

func (k *kubelet) managersAreStarting() bool { return k.isSilent() || k.awaitsAllocatable }

// readmittedBy returns the time that a state file must have reached to show what the running kubelet gave a pod, given
// since when the pod is known. A kubelet admits every pod again when it starts, and if its state files were deleted it
// may choose other CPUs.
func (k *kubelet) readmittedBy(knownSince time.Time) time.Time {
	if knownSince.Before(k.started) {
		return k.started.Add(startsWithin)
	}
	return k.started
}

func (k *kubelet) isSilent() bool { return k.cpu.isSilent() || k.memory.isSilent() }

func (k *kubelet) mayListTooLittle(now time.Time) bool { return now.Sub(k.startingAt) < startsWithin }

func (k *kubelet) observe(r *node.Reading) {
	if !r.KubeletStarted.Equal(k.socketTime) {
		k.socketTime, k.started, k.startingAt = r.KubeletStarted, r.KubeletStarted, r.KubeletStarted
		k.cpu.restartSilence(r.At)
		k.memory.restartSilence(r.At)
		k.awaitsAllocatable = true
		k.isRestoring = k.isRestoring || k.hasReplied
	}
	if k.startingAt.After(r.At) {
		k.started, k.startingAt = r.At, r.At // The clock was set back.
	}
	if !r.SkippedAllocatable {
		k.observeAllocatable(r)
	}
	switch {
	case r.KubeletIsDown:
		k.isRestoring = true
	case !r.SkippedList && (listsPodFromAPI(r) || !k.mayListTooLittle(r.At)):
		k.isRestoring = false
	}
}

// listsPodFromAPI tells whether List has a pod that the kubelet can only have from the API server.
func listsPodFromAPI(r *node.Reading) bool {
	return slices.ContainsFunc(r.Listed, func(entry node.PodResources) bool {
		object := r.PodObject(entry.Name)
		// The kubelet has a static pod without the API server, and only the mirror of such a pod has two different UIDs.
		// A snapshot does not keep Metadata.UID.
		return object != nil && (object.Metadata.UID == object.UID || object.Metadata.UID == "")
	})
}

func (k *kubelet) observeAllocatable(r *node.Reading) {
	k.awaitsAllocatable = false
	cpuFile, memoryFile := r.State.IsCurrent(node.CPUFile), r.State.IsCurrent(node.MemoryFile)
	k.cpu.observe(r.At, len(r.Allocatable.CPUs) > 0, r.Policy.CPU == node.CPUNone,
		cpuFile && r.State.CPUPolicy == node.CPUStatic, cpuFile && r.State.CPUPolicy == node.CPUNone)
	k.memory.observe(r.At, len(r.Allocatable.Memory) > 0, r.Policy.Memory == node.MemoryNone,
		memoryFile && r.State.MemoryPolicy == node.MemoryStatic, memoryFile && r.State.MemoryPolicy == node.MemoryNone)
	if !k.isSilent() {
		k.allocatable = r.Allocatable
		k.hasReplied = true
	} else if k.hasReplied {
		k.startingAt = r.At
	}
}

func (k *kubelet) report(s *Statement) {
	r := s.Reading
	s.Allocatable, s.CPUManagerOff, s.MemoryManagerOff = k.allocatable, k.cpu.off, k.memory.off
	s.KubeletIsRestarting = k.isRestoring || k.hasReplied && k.managersAreStarting()
	if k.managersAreStarting() || k.mayListTooLittle(r.At) {
		s.FollowUp.KubeletIsStarting = true
		s.FollowUp.ask(k.started)
	}
	// A manager counts as off only if it reports nothing while List is complete. Otherwise the kubelet may still be
	// starting.
	if k.isSilent() && slices.ContainsFunc(s.Pods, func(pod node.ChargedPod) bool {
		return pod.Doubt == node.Lost || pod.Doubt == node.NeverListed && !r.SkippedList && len(r.Listed) == 0
	}) {
		k.cpu.restartSilence(r.At)
		k.memory.restartSilence(r.At)
	}
	switch {
	case k.hasReported:
	case !k.hasReplied:
		s.Allocatable = r.Allocatable
		s.Incomplete = &Incomplete{ManagerSilent, "no CPUs or no memory are allocatable: the kubelet is starting, or that manager is off"}
	case r.SkippedList, !r.HasPodObjects && k.mayListTooLittle(r.At):
		s.Incomplete = &Incomplete{KubeletStarting, "the kubelet has just started and may not list every pod yet"}
	default:
		k.hasReported = true
	}
}
