// Package checkpoint reads the kubelet's state files, the only record of what plain init containers hold.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/allocation"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// File is a state file's path within the kubelet's directory.
type File string

// The state files.
const (
	CPUFile    File = "cpu_manager_state"
	MemoryFile File = "memory_manager_state"
	DeviceFile File = "device-plugins/kubelet_internal_checkpoint"
)

// State is what the state files say. The zero State has read no file.
type State struct {
	// Pods includes dead pods, whose entries linger. Containers are in order of name.
	Pods map[types.UID][]allocation.Container `json:"pods,omitempty"`
	// Read lists the files that were understood.
	Read []File `json:"read,omitempty"`
	// Problems has a line for each file that is there but of no use.
	Problems []string `json:"problems,omitempty"`
}

// Has tells whether a file was understood.
func (s State) Has(file File) bool {
	return slices.Contains(s.Read, file)
}

// Read reads the state files under the kubelet's directory. They are a refinement, so it cannot fail.
func Read(kubeletDir string) State {
	var state State
	merged := entries{}
	for _, format := range []struct {
		file  File
		parse func([]byte) (entries, error)
	}{{CPUFile, parseCPUState}, {MemoryFile, parseMemoryState}, {DeviceFile, parseDeviceState}} {
		parsed, err := readFile(filepath.Join(kubeletDir, string(format.file)), format.parse)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				state.Problems = append(state.Problems, err.Error())
			}
			continue
		}
		state.Read = append(state.Read, format.file)
		for pod, containers := range parsed {
			for container, held := range containers {
				merged.add(pod, container, held)
			}
		}
	}
	state.Pods = make(map[types.UID][]allocation.Container, len(merged))
	for pod, containers := range merged {
		for _, name := range slices.Sorted(maps.Keys(containers)) {
			containers[name].Sort()
			state.Pods[pod] = append(state.Pods[pod], allocation.Container{Name: name, Resources: containers[name]})
		}
	}
	return state
}

func readFile(path string, parse func([]byte) (entries, error)) (entries, error) {
	content, err := smallfile.Read(path)
	if err != nil {
		return nil, err
	}
	parsed, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}
