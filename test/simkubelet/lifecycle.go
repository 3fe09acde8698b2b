package simkubelet

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Admit admits a pod with no partial reply: List changes in one step, just before the state files are replaced.
func (k *Kubelet) Admit(pod *corev1.Pod) error {
	admitted, err := k.reserve(pod)
	if err != nil {
		return err
	}
	files := []stateFile{cpuState, memoryState, allocatedPodsState}
	if admitted.hasDevices() {
		files = slices.Insert(files, 0, deviceState)
	}
	if err := k.advance(admitted, Admitted, files...); err != nil {
		return err
	}
	return os.Mkdir(k.podDir(admitted), 0o750)
}

// BeginAdmission sets a pod's resources aside and returns the stages from Listed to Admitted, through which List shows
// only a part of the pod.
func (k *Kubelet) BeginAdmission(pod *corev1.Pod) (*Sequence, error) {
	admitted, err := k.reserve(pod)
	if err != nil {
		return nil, err
	}
	var checkpoint []stateFile
	if admitted.hasDevices() {
		checkpoint = append(checkpoint, deviceState)
	}
	var initMemory []stateFile
	if admitted.hasInitMemory() {
		initMemory = append(initMemory, memoryState)
	}
	return &Sequence{[]step{
		k.podStep(admitted, Listed),
		k.podStep(admitted, DeviceStateWritten, checkpoint...),
		k.podStep(admitted, DevicesListed),
		k.podStep(admitted, CPUsTaken, cpuState),
		k.podStep(admitted, CPUStateWritten, cpuState),
		k.podStep(admitted, CPUsListed),
		k.podStep(admitted, InitMemoryStateWritten, initMemory...),
		k.podStep(admitted, MemoryListedEarly),
		k.podStep(admitted, MemoryStateWritten, memoryState),
		k.podStep(admitted, MemoryListed),
		k.podStep(admitted, Admitted, allocatedPodsState),
		{Admitted, func() error { return os.Mkdir(k.podDir(admitted), 0o750) }},
	}}, nil
}

// StartApp ends a pod's init containers. Their extra memory returns; their CPUs and devices do not.
func (k *Kubelet) StartApp(pod *corev1.Pod) error {
	admitted, err := k.find(pod)
	if err != nil || !slices.ContainsFunc(admitted.containers, func(c holding) bool { return c.plainInit }) {
		return err
	}
	k.change(func() {
		for i := range admitted.containers {
			if container := &admitted.containers[i]; container.plainInit {
				container.memory = nil
			}
		}
	})
	return k.writeState(memoryState)
}

// BeginEnd returns a pod's stages from EndAnnounced to CPUStateCleaned. The memory state forgets the pod
// only at the next admission, and the device checkpoint when it is next written.
func (k *Kubelet) BeginEnd(pod *corev1.Pod) (*Sequence, error) {
	admitted, err := k.find(pod)
	if err != nil {
		return nil, err
	}
	return &Sequence{[]step{
		k.podStep(admitted, EndAnnounced, draState),
		k.podStep(admitted, Released),
		k.podStep(admitted, Removed),
		{Removed, func() error { return os.RemoveAll(k.podDir(admitted)) }},
		k.podStep(admitted, CPUsGivenUp, cpuState),
		k.podStep(admitted, CPUStateCleaned, cpuState),
	}}, nil
}

// Forget drops a pod from List and touches no file, like a force delete or a static pod's removal.
func (k *Kubelet) Forget(pod *corev1.Pod) error {
	admitted, err := k.find(pod)
	if err != nil {
		return err
	}
	return k.advance(admitted, CPUStateCleaned)
}

// BeginRestart returns the stages from SocketDown to DevicesBack.
func (k *Kubelet) BeginRestart() *Sequence {
	warm := func(stage Stage) step {
		return step{stage, func() error { k.change(func() { k.warmth = stage }); return nil }}
	}
	return &Sequence{[]step{
		{SocketDown, func() error { k.Stop(); return nil }},
		warm(RepliesEmpty),
		{RepliesEmpty, k.Start},
		warm(PodsEmptied),
		warm(SomePodsListed),
		{SomePodsListed, func() error { return k.writeState(cpuState, memoryState) }},
		warm(AllPodsListed),
		warm(DevicesBack),
		{DevicesBack, func() error { return k.writeState(deviceState) }},
	}}
}

func (k *Kubelet) reserve(pod *corev1.Pod) (*admittedPod, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	containers, err := k.allocate(pod)
	if err != nil {
		return nil, fmt.Errorf("admit pod %s: %w", pod.Name, err)
	}
	for _, old := range k.pods {
		old.forgotten = !old.live()
	}
	k.pods = slices.DeleteFunc(k.pods, func(old *admittedPod) bool { return old.stage == CPUStateCleaned })
	admitted := &admittedPod{namespace: pod.Namespace, name: pod.Name, uid: stateUID(pod), containers: containers}
	k.pods = append(k.pods, admitted)
	return admitted, nil
}

func (k *Kubelet) find(pod *corev1.Pod) (*admittedPod, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, admitted := range k.pods {
		if admitted.uid == stateUID(pod) {
			return admitted, nil
		}
	}
	return nil, fmt.Errorf("pod %s was not admitted", pod.Name)
}

// stateUID is the pod's key in the state files, which for a static pod is not its mirror's UID.
func stateUID(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID))
}

func (k *Kubelet) podStep(pod *admittedPod, stage Stage, files ...stateFile) step {
	return step{stage, func() error { return k.advance(pod, stage, files...) }}
}

func (k *Kubelet) podDir(pod *admittedPod) string { return filepath.Join(k.Dir, "pods", pod.uid) }

func (p *admittedPod) hasDevices() bool {
	return slices.ContainsFunc(p.containers, func(c holding) bool { return len(c.devices) > 0 })
}

func (p *admittedPod) hasInitMemory() bool {
	return slices.ContainsFunc(p.containers, func(c holding) bool { return len(c.requestedMemory) > 0 })
}
