package simkubelet

// Stage names a step of an admission, a pod's end or a restart.
type Stage int

// The stages of each sequence, in their order.
const (
	// Listed: List has the pod, with no resources.
	Listed Stage = iota + 1
	DeviceStateWritten
	DevicesListed
	// CPUsTaken: the CPUs have left the shared pool, and no entry has them yet.
	CPUsTaken
	CPUStateWritten
	CPUsListed
	// InitMemoryStateWritten: the state file has the init containers' whole requests, and no other container's memory.
	InitMemoryStateWritten
	// MemoryListedEarly: List has the app's memory, which the kubelet has yet to write to the state file.
	MemoryListedEarly
	MemoryStateWritten
	MemoryListed
	// Admitted: allocated_pods_state is written, and the pod's directory made.
	Admitted

	// EndAnnounced: dra_manager_state is written, while List still has the pod.
	EndAnnounced
	// Released: the resources are free, and List drops the pod unless it is a legacy list.
	Released
	// Removed: the pod's directory is gone, and a legacy list drops the pod too.
	Removed
	// CPUsGivenUp: the entry is gone, and the CPUs are not back in the shared pool yet.
	CPUsGivenUp
	CPUStateCleaned

	// SocketDown: the socket refuses connections.
	SocketDown
	// RepliesEmpty: a new socket gives empty replies, with status OK.
	RepliesEmpty
	// PodsEmptied: List has the pods, with no resources.
	PodsEmptied
	// SomePodsListed: List has half of the pods, and allocatable has CPUs and memory.
	SomePodsListed
	AllPodsListed
	DevicesBack
)

// Sequence is something that takes a real kubelet time. It stands still between calls, so a test can look at each stage.
type Sequence struct{ steps []step }

type step struct {
	stage Stage
	run   func() error
}

// Through runs the remaining steps up to and including the stage.
func (s *Sequence) Through(stage Stage) error {
	for len(s.steps) > 0 && s.steps[0].stage <= stage {
		next := s.steps[0]
		s.steps = s.steps[1:]
		if err := next.run(); err != nil {
			return err
		}
	}
	return nil
}

// Finish runs all remaining steps.
func (s *Sequence) Finish() error { return s.Through(DevicesBack) }
