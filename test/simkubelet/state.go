package simkubelet

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

// stateFile is a path under the kubelet's directory.
type stateFile string

const (
	cpuState           stateFile = "cpu_manager_state"
	memoryState        stateFile = "memory_manager_state"
	deviceState        stateFile = "device-plugins/kubelet_internal_checkpoint"
	allocatedPodsState stateFile = "allocated_pods_state"
	draState           stateFile = "dra_manager_state"
)

// advance moves a pod to a stage and replaces the files. They are staged first, so that the renames follow the change at once.
func (k *Kubelet) advance(pod *admittedPod, stage Stage, files ...stateFile) error {
	return k.changeState(func() { pod.stage = stage }, files)
}

func (k *Kubelet) writeState(files ...stateFile) error { return k.changeState(func() {}, files) }

func (k *Kubelet) changeState(apply func(), files []stateFile) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	apply()
	for _, file := range files {
		content, err := k.encodeState(file)
		if err != nil {
			return err
		}
		if err := os.WriteFile(dotFile(k.statePath(file)), content, 0o600); err != nil {
			return err
		}
	}
	k.changedAt = time.Now()
	for _, file := range files {
		if err := os.Rename(dotFile(k.statePath(file)), k.statePath(file)); err != nil {
			return err
		}
	}
	return nil
}

func (k *Kubelet) statePath(file stateFile) string { return filepath.Join(k.Dir, string(file)) }

func (k *Kubelet) encodeState(file stateFile) ([]byte, error) {
	switch file {
	case cpuState:
		return k.encodeCPUState()
	case memoryState:
		return k.encodeMemoryState()
	case deviceState:
		return k.encodeDeviceState()
	default:
		// Only the event matters.
		return []byte(`{"data":"{}","checksum":0}`), nil
	}
}

// entries holds a value for each pod UID and container name.
type entries[T any] map[string]map[string]T

func (e entries[T]) add(pod *admittedPod, container holding, value T) {
	if e[pod.uid] == nil {
		e[pod.uid] = map[string]T{}
	}
	e[pod.uid][container.name] = value
}

// checksum has the shape of the kubelet's, which hashes Go values and cannot be checked from outside.
func (k *Kubelet) checksum() uint32 { return crc32.ChecksumIEEE([]byte(k.changedAt.String())) }

func (k *Kubelet) encodeCPUState() ([]byte, error) {
	assigned := entries[string]{}
	var all, taken []int
	for _, zone := range k.machine {
		all = append(all, zone.CPUs.UnsortedList()...)
	}
	for _, pod := range k.pods {
		for _, container := range pod.containers {
			if len(container.cpus) == 0 || pod.stage < CPUsTaken || pod.stage == CPUStateCleaned || pod.forgotten {
				continue
			}
			taken = append(taken, container.cpus...)
			if pod.stage >= CPUStateWritten && pod.stage < CPUsGivenUp {
				assigned.add(pod, container, cpuset.New(container.cpus...).String())
			}
		}
	}
	return json.Marshal(struct {
		PolicyName    string          `json:"policyName"`
		DefaultCPUSet string          `json:"defaultCpuSet"`
		Entries       entries[string] `json:"entries,omitempty"`
		Checksum      uint32          `json:"checksum"`
	}{k.config.cpuPolicy(), cpuset.New(all...).Difference(cpuset.New(taken...)).String(), assigned, k.checksum()})
}

func (k *Kubelet) encodeMemoryState() ([]byte, error) {
	type stateBlock struct {
		NUMAAffinity []int               `json:"numaAffinity"`
		Type         corev1.ResourceName `json:"type"`
		Size         int64               `json:"size"`
	}
	assigned := entries[[]stateBlock]{}
	for _, pod := range k.pods {
		for _, container := range pod.containers {
			var blocks []stateBlock
			memory := container.memory
			if pod.stage < MemoryStateWritten {
				memory = container.requestedMemory
			}
			for _, b := range memory {
				blocks = append(blocks, stateBlock{b.zones, b.resource, b.size})
			}
			if len(blocks) > 0 && pod.stage >= InitMemoryStateWritten && !pod.forgotten {
				assigned.add(pod, container, blocks)
			}
		}
	}
	return json.Marshal(struct {
		PolicyName string                `json:"policyName"`
		Entries    entries[[]stateBlock] `json:"entries,omitempty"`
		Checksum   uint32                `json:"checksum"`
	}{k.config.memoryPolicy(), assigned, k.checksum()})
}

func (k *Kubelet) encodeDeviceState() ([]byte, error) {
	type entry struct {
		PodUID, ContainerName string
		ResourceName          corev1.ResourceName
		DeviceIDs             map[int][]string
	}
	var checkpoint struct {
		Data struct {
			PodDeviceEntries  []entry
			RegisteredDevices map[corev1.ResourceName][]string
		}
		Checksum uint32
	}
	checkpoint.Checksum = k.checksum()
	checkpoint.Data.RegisteredDevices = map[corev1.ResourceName][]string{}
	for resource, devices := range k.plugins {
		for _, device := range devices {
			checkpoint.Data.RegisteredDevices[resource] = append(checkpoint.Data.RegisteredDevices[resource], device.ID)
		}
	}
	for _, pod := range k.pods {
		if pod.stage < DeviceStateWritten || pod.forgotten {
			continue
		}
		for _, container := range pod.containers {
			for resource, ids := range deviceIDsByZone(container.devices) {
				checkpoint.Data.PodDeviceEntries = append(checkpoint.Data.PodDeviceEntries, entry{pod.uid, container.name, resource, ids})
			}
		}
	}
	return json.Marshal(checkpoint)
}

// deviceIDsByZone files a device with no topology under -1.
func deviceIDsByZone(devices []heldDevice) map[corev1.ResourceName]map[int][]string {
	byResource := map[corev1.ResourceName]map[int][]string{}
	for _, device := range devices {
		if byResource[device.resource] == nil {
			byResource[device.resource] = map[int][]string{}
		}
		zones := device.Zones
		if len(zones) == 0 {
			zones = []int{-1}
		}
		for _, zone := range zones {
			byResource[device.resource][zone] = append(byResource[device.resource][zone], device.ID)
		}
	}
	return byResource
}

func dotFile(path string) string { return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)) }

// replaceFile writes as the kubelet does, by renaming a dot-file.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(dotFile(path), content, 0o600); err != nil {
		return err
	}
	return os.Rename(dotFile(path), path)
}
