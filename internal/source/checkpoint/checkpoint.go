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

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// Read reads the state files under the kubelet's directory. They are a refinement, so it cannot fail.
func Read(kubeletDir string) node.State {
	var state node.State
	merged := entries{}
	for _, format := range []struct {
		file  node.StateFile
		parse func([]byte) (entries, error)
	}{{node.CPUFile, parseCPUState}, {node.MemoryFile, parseMemoryState}, {node.DeviceFile, parseDeviceState}} {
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
	state.Pods = make(map[types.UID][]node.ContainerResources, len(merged))
	for pod, containers := range merged {
		for _, name := range slices.Sorted(maps.Keys(containers)) {
			containers[name].Sort()
			state.Pods[pod] = append(state.Pods[pod], node.ContainerResources{Name: name, Resources: containers[name]})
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
